#include "ext/sqlite.h"

#include "decoder/base/memory.h"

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

int numeric_value(sqlite3_value *value, sqlite3_int64 *whole, double *real) {
    // Converting in place would change the user's own column for the rest of the row.
    sqlite3_value *copy = sqlite3_value_type(value) == SQLITE_TEXT ? sqlite3_value_dup(value) : NULL;
    if (sqlite3_value_type(value) == SQLITE_TEXT && !copy)
        fail_memory();
    int type = copy ? sqlite3_value_numeric_type(copy) : sqlite3_value_type(value);
    *whole = type == SQLITE_INTEGER ? sqlite3_value_int64(copy ? copy : value) : 0;
    *real = type == SQLITE_FLOAT ? sqlite3_value_double(copy ? copy : value) : 0;
    sqlite3_value_free(copy);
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
