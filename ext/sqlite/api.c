#include "ext/sqlite/api.h"

#include <errno.h>

#include "decoder/base/text.h"

static int code_of(const struct error *error) {
    return error->kind == ERROR_MEMORY        ? SQLITE_NOMEM
           : error->kind == ERROR_INTERRUPTED ? SQLITE_INTERRUPT
                                              : SQLITE_ERROR;
}

int report_to_table(sqlite3_vtab *table) {
    struct error error;
    error_take(&error);
    sqlite3_free(table->zErrMsg);
    table->zErrMsg = error.kind == ERROR_GENERAL ? sqlite3_mprintf("armtrace: %s", error.message) : NULL;
    return code_of(&error);
}

void report_to_function(sqlite3_context *context) {
    sqlite3_vtab holder = {0};
    int code = report_to_table(&holder);
    if (holder.zErrMsg)
        sqlite3_result_error(context, holder.zErrMsg, -1);
    else
        sqlite3_result_error_code(context, code == SQLITE_ERROR ? SQLITE_NOMEM : code);
    sqlite3_free(holder.zErrMsg);
}

void declare_column(sqlite3_str *sql, const char *name, const char *type, bool is_hidden) {
    sqlite3_str_appendf(sql, "%s\"%w\" %s%s", sqlite3_str_length(sql) ? ", " : "CREATE TABLE x(", name, type,
                        is_hidden ? " HIDDEN" : "");
}

// DIRECTONLY, or a stored view could read files through the table.
int declare_table(sqlite3 *connection, sqlite3_str *sql) {
    sqlite3_str_appendall(sql, ")");
    char *text = sqlite3_str_finish(sql);
    int status = text ? sqlite3_declare_vtab(connection, text) : SQLITE_NOMEM;
    sqlite3_free(text);
    return status == SQLITE_OK ? sqlite3_vtab_config(connection, SQLITE_VTAB_DIRECTONLY) : status;
}

// The type that numeric affinity would give a text. sqlite3_value_numeric_type converts the user's own column
// in place, and in SQLite 3.53 it crashes on a copy.
static int type_of_text(sqlite3_value *value) {
    static const char spaces[] = " \t\n\v\f\r", digits[] = "0123456789";
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text) {
        fail_memory();
        return SQLITE_TEXT;
    }
    const char *at = text + strspn(text, spaces);
    at += *at == '+' || *at == '-';
    size_t count = strspn(at, digits);
    const char *whole_end = at += count;
    if (*at == '.') {
        count += strspn(at + 1, digits);
        at += 1 + strspn(at + 1, digits);
    }
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        at = strspn(exponent, digits) ? exponent + strspn(exponent, digits) : at;
    }
    if (!count || at + strspn(at, spaces) != text + sqlite3_value_bytes(value))
        return SQLITE_TEXT;
    errno = 0;
    (void)strtoll(text, NULL, 10);
    return at == whole_end && errno != ERANGE ? SQLITE_INTEGER : SQLITE_FLOAT;
}

int numeric_value(sqlite3_value *value, sqlite3_int64 *whole, double *real) {
    int type = sqlite3_value_type(value) == SQLITE_TEXT ? type_of_text(value) : sqlite3_value_type(value);
    *whole = type == SQLITE_INTEGER ? sqlite3_value_int64(value) : 0;
    *real = type == SQLITE_FLOAT ? sqlite3_value_double(value) : 0;
    return type;
}

int integer_argument(sqlite3_value *value, const char *what, sqlite3_int64 *whole) {
    double real;
    int type = numeric_value(value, whole, &real);
    if (type == SQLITE_FLOAT && real >= -0x1p63 && real < 0x1p63 && real == (double)(sqlite3_int64)real)
        *whole = (sqlite3_int64)real;
    else if (type != SQLITE_INTEGER)
        return fail("%s must be an integer; for hexadecimal text use armtrace_address()", what);
    return true;
}

const char *text_argument(sqlite3_value *value, const char *what) {
    bool is_null = sqlite3_value_type(value) == SQLITE_NULL;
    const char *text = (const char *)sqlite3_value_text(value);
    if (text && strlen(text) == (size_t)sqlite3_value_bytes(value))
        return text;
    if (text || is_null)
        fail("%s must not %s", what, is_null ? "be NULL" : "hold a NUL character");
    fail_memory();
    return NULL;
}
