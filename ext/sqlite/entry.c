// The extension's entry point.
#include "ext/sqlite/registry.h"
#include "ext/tables/all_tables.h"

SQLITE_EXTENSION_INIT1

// The first with sqlite3_vtab_distinct and sqlite3_vtab_in.
enum { OLDEST_SQLITE = 3038000 };

static struct error table_problem;

static void prepare_tables(void) {
    for (const struct table *const *table = all_tables; *table; table++)
        if (((*table)->complete && !(*table)->complete()) || !table_check(*table))
            break;
    error_take(&table_problem);
}

static int register_all(struct session *session) {
    int (*const parts[])(struct session *) = {register_trace_functions,  register_value_functions,
                                              register_report_functions, register_reports,
                                              register_export,           register_flamegraph};
    int status = SQLITE_OK;
    for (const struct table *const *table = all_tables; status == SQLITE_OK && *table; table++)
        status = register_table(session, *table);
    for (size_t i = 0; status == SQLITE_OK && i < COUNT_OF(parts); i++)
        status = parts[i](session);
    return status;
}

// A schema that was read before the functions existed would be let to call them from generated columns.
static int reread_schema(sqlite3 *connection) {
    int was_writable = 0;
    sqlite3_db_config(connection, SQLITE_DBCONFIG_WRITABLE_SCHEMA, -1, &was_writable);
    int status = sqlite3_exec(connection, "PRAGMA writable_schema=RESET", NULL, NULL, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_WRITABLE_SCHEMA, was_writable, NULL);
    return status;
}

static bool is_loaded(sqlite3 *connection) {
    sqlite3_stmt *probe = NULL;
    bool is_known = sqlite3_prepare_v2(connection, "SELECT armtrace_lock()", -1, &probe, NULL) == SQLITE_OK;
    sqlite3_finalize(probe);
    return is_known;
}

__attribute__((visibility("default"))) int sqlite3_armtrace_init(sqlite3 *connection, char **message,
                                                                 const sqlite3_api_routines *api) {
    static pthread_mutex_t api_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&api_lock);
    if (!sqlite3_api)
        SQLITE_EXTENSION_INIT2(api)
    pthread_mutex_unlock(&api_lock);
    if (api != sqlite3_api) {
        *message = api->mprintf("armtrace is already in use by another copy of SQLite in this process; load "
                                "a copy of armtrace.so");
        return SQLITE_ERROR;
    }
    if (sqlite3_libversion_number() < OLDEST_SQLITE) {
        *message = sqlite3_mprintf("armtrace needs SQLite 3.38 or newer; this is %s", sqlite3_libversion());
        return SQLITE_ERROR;
    }
    static pthread_once_t tables_prepared = PTHREAD_ONCE_INIT;
    pthread_once(&tables_prepared, prepare_tables);
    if (table_problem.kind != ERROR_NONE) {
        *message = sqlite3_mprintf("armtrace is built wrongly: %s", table_problem.message);
        return SQLITE_ERROR;
    }
    // A second load must keep the connection's traces, and its lock.
    if (is_loaded(connection))
        return SQLITE_OK;
    struct session *session = session_new(connection);
    int status = session ? register_all(session) : SQLITE_NOMEM;
    if (session)
        session_release(session);
    error_take(NULL);
    return status == SQLITE_OK ? reread_schema(connection) : status;
}
