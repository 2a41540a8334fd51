#include "ext/sqlite/statement.h"

#include "decoder/base/text.h"

#include <stdio.h>

static bool succeeded(sqlite3 *connection, int status) {
    static const char prefix[] = "armtrace: "; // is put back when the failure is reported
    switch (status & 0xff) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE: return true;
    case SQLITE_NOMEM: return fail_memory();
    case SQLITE_INTERRUPT: return fail_interrupted();
    default: break;
    }
    const char *message = sqlite3_errmsg(connection);
    return fail("%s", message + (starts_with(message, prefix) ? strlen(prefix) : 0));
}

sqlite3_stmt *inner_prepare_next(sqlite3 *connection, const char **sql) {
    sqlite3_stmt *statement = NULL;
    succeeded(connection, sqlite3_prepare_v2(connection, *sql, -1, &statement, sql));
    return statement;
}

sqlite3_stmt *inner_prepare(sqlite3 *connection, const char *sql) {
    return inner_prepare_next(connection, &sql);
}

bool inner_step(sqlite3_stmt *statement) {
    int status = sqlite3_step(statement);
    return succeeded(sqlite3_db_handle(statement), status) && status == SQLITE_ROW;
}

static int position_of(sqlite3_stmt *statement, const char *name) {
    char marked[64];
    snprintf(marked, sizeof marked, ":%s", name);
    return sqlite3_bind_parameter_index(statement, marked);
}

bool inner_bind_text(sqlite3_stmt *statement, const char *name, const char *text) {
    int position = position_of(statement, name);
    return !position || succeeded(sqlite3_db_handle(statement),
                                  sqlite3_bind_text(statement, position, text, -1, SQLITE_TRANSIENT));
}

bool inner_bind_integer(sqlite3_stmt *statement, const char *name, int64_t value) {
    int position = position_of(statement, name);
    return !position ||
           succeeded(sqlite3_db_handle(statement), sqlite3_bind_int64(statement, position, value));
}
