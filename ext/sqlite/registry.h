// Everything that the extension adds to a connection.
#pragma once

#include "ext/query/table.h"
#include "ext/sqlite/session.h"

// Each returns an SQLite result code.
int register_table(struct session *session, const struct table *table);
int register_trace_functions(struct session *session);
int register_value_functions(struct session *session);
int register_report_functions(struct session *session);
int register_reports(struct session *session);
int register_export(struct session *session);
int register_flamegraph(struct session *session);

// The flags of a function that touches no trace, and so is safe anywhere.
#define PURE_FUNCTION (SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS)

// Registers `module` as armtrace_NAME and as NAME, which a user's own table may hide. Its client data is a
// struct module_data.
int register_module(struct session *session, const char *name, const sqlite3_module *module,
                    const void *definition);

// `definition` is the table or report.
struct module_data {
    struct session *session;
    const void *definition;
};

// A table or report as SQLite has connected it.
struct module_table {
    sqlite3_vtab base;
    struct session *session;
    const void *definition;
};

// For xConnect, and as xDisconnect.
int module_table_new(const struct module_data *data, sqlite3_vtab **result);
int module_table_free(sqlite3_vtab *table);

// For a function that reads or writes files. It runs with the session entered and watching for interrupts,
// and a failure that it records becomes its result.
typedef void session_function(struct session *session, sqlite3_context *context, int count,
                              sqlite3_value **arguments);
int register_session_function(struct session *session, const char *name, int least, int most,
                              session_function *function);
