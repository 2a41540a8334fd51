// The one virtual table module behind all tables.
#include "ext/sqlite/registry.h"
#include "ext/sqlite/table_cursor.h"

static int declare(sqlite3 *connection, const struct table *table) {
    sqlite3_str *sql = sqlite3_str_new(connection);
    for (const struct column *column = table->columns; column < table->columns + table->column_count;
         column++)
        declare_column(sql, column->name, column_type_name(column->type), column_is_hidden(column));
    return declare_table(connection, sql);
}

static int connect_table(sqlite3 *connection, void *client_data, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **message) {
    (void)count, (void)arguments, (void)message;
    const struct module_data *data = client_data;
    int status = declare(connection, data->definition);
    return status == SQLITE_OK ? module_table_new(data, result) : status;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    struct module_table *table = (struct module_table *)base;
    info->idxNum = session_new_plan_serial(table->session);
    return plan_query(table->definition, info);
}

int register_table(struct session *session, const struct table *table) {
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = best_index,
        .xDisconnect = module_table_free,
        .xOpen = table_cursor_open,
        .xClose = table_cursor_close,
        .xFilter = table_cursor_filter,
        .xNext = table_cursor_next,
        .xEof = table_cursor_is_at_end,
        .xColumn = table_cursor_column,
        .xRowid = table_cursor_rowid,
    };
    return register_module(session, table->name, &module, table);
}
