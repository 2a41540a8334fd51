#include "ext/sqlite/api.h"

static int code_of(const struct error *error) {
    switch (error->kind) {
    case ERROR_MEMORY: return SQLITE_NOMEM;
    case ERROR_INTERRUPTED: return SQLITE_INTERRUPT;
    default: return SQLITE_ERROR;
    }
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
