// SQL functions that touch no trace, and so are safe anywhere.
#include "ext/page/short_name.h"
#include "ext/sqlite/registry.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

static void version(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count, (void)arguments;
    sqlite3_result_text(context, ARMTRACE_VERSION, -1, SQLITE_STATIC);
}

static void hex(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    sqlite3_int64 value;
    char digits[24];
    if (sqlite3_value_type(arguments[0]) == SQLITE_NULL)
        return;
    if (integer_argument(arguments[0], "the argument of armtrace_hex", &value))
        sqlite3_result_text(context, digits, snprintf(digits, sizeof digits, "0x%" PRIx64, (uint64_t)value),
                            SQLITE_TRANSIENT);
    else
        report_to_function(context);
}

static bool parse_address(const char *text, uint64_t *address) {
    const char *digits = text + strspn(text, " \t");
    digits += strncasecmp(digits, "0x", 2) == 0 ? 2 : 0;
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    *address = strtoull(digits, NULL, 16);
    return (length > 0 && length - strspn(digits, "0") <= 16 &&
            !digits[length + strspn(digits + length, " \t\r\n")]) ||
           fail("'%s' is not a hexadecimal address of up to 64 bits", text);
}

static void address(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    int type = sqlite3_value_type(arguments[0]);
    if (type == SQLITE_NULL || type == SQLITE_INTEGER) {
        sqlite3_result_value(context, arguments[0]);
        return;
    }
    const char *text = text_argument(arguments[0], "an address");
    uint64_t value;
    if (text && parse_address(text, &value))
        sqlite3_result_int64(context, (int64_t)value);
    else
        report_to_function(context);
}

static void shorten(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    if (sqlite3_value_type(arguments[0]) == SQLITE_NULL)
        return;
    const char *name = text_argument(arguments[0], "a name");
    byte_vector text = {0};
    if (name && short_name(name, &text))
        sqlite3_result_text64(context, text.count ? (char *)text.items : "", text.count, SQLITE_TRANSIENT,
                              SQLITE_UTF8);
    else
        report_to_function(context);
    vector_free(&text);
}

int register_value_functions(struct session *session) {
    static const struct {
        const char *name;
        int count;
        void (*function)(sqlite3_context *context, int count, sqlite3_value **arguments);
    } functions[] = {{"armtrace_version", 0, version},
                     {"armtrace_hex", 1, hex},
                     {"armtrace_address", 1, address},
                     {"armtrace_short_name", 1, shorten}};
    int status = SQLITE_OK;
    for (size_t i = 0; status == SQLITE_OK && i < COUNT_OF(functions); i++)
        status = sqlite3_create_function(session->connection, functions[i].name, functions[i].count,
                                         PURE_FUNCTION, NULL, functions[i].function, NULL, NULL);
    return status;
}
