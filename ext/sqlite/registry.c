#include "ext/sqlite/registry.h"

#include <stdio.h>

// The client data of a session function.
struct function_data {
    struct session *session;
    const char *name;
    int least, most;
    session_function *function;
};

// Both kinds of client data start with the session.
static void free_data(void *data) {
    session_release(*(struct session **)data);
    free(data);
}

static int register_module_as(struct session *session, const char *name, const sqlite3_module *module,
                              const void *definition) {
    struct module_data *data = malloc(sizeof *data);
    if (!data)
        return SQLITE_NOMEM;
    *data = (struct module_data){session_retain(session), definition};
    return sqlite3_create_module_v2(session->connection, name, module, data, free_data);
}

int register_module(struct session *session, const char *name, const sqlite3_module *module,
                    const void *definition) {
    char prefixed[64];
    snprintf(prefixed, sizeof prefixed, "armtrace_%s", name);
    int status = register_module_as(session, name, module, definition);
    return status != SQLITE_OK || starts_with(name, "armtrace_")
               ? status
               : register_module_as(session, prefixed, module, definition);
}

int module_table_new(const struct module_data *data, sqlite3_vtab **result) {
    struct module_table *table = malloc(sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    *table = (struct module_table){.session = session_retain(data->session), .definition = data->definition};
    *result = &table->base;
    return SQLITE_OK;
}

int module_table_free(sqlite3_vtab *table) {
    session_release(((struct module_table *)table)->session);
    sqlite3_free(table->zErrMsg);
    free(table);
    return SQLITE_OK;
}

static void call(sqlite3_context *context, int count, sqlite3_value **arguments) {
    const struct function_data *data = sqlite3_user_data(context);
    struct cancellation *outer = cancellation_install(&data->session->cancellation);
    session_enter(data->session);
    // Another statement's cursor may be open. A glob has too many files to check for every row.
    if (!traces_have_glob(&data->session->traces))
        data->session->traces.epoch++;
    if (count < data->least || count > data->most)
        fail("wrong number of arguments to %s()", data->name);
    else
        data->function(data->session, context, count, arguments);
    if (failed())
        report_to_function(context);
    session_leave(data->session);
    cancellation_install(outer);
}

// Without DETERMINISTIC, SQLite 3.40 would run a DIRECTONLY function from a stored CHECK.
int register_session_function(struct session *session, const char *name, int least, int most,
                              session_function *function) {
    struct function_data *data = malloc(sizeof *data);
    if (!data)
        return SQLITE_NOMEM;
    *data = (struct function_data){session_retain(session), name, least, most, function};
    return sqlite3_create_function_v2(session->connection, name, -1,
                                      SQLITE_UTF8 | SQLITE_DIRECTONLY | SQLITE_DETERMINISTIC, data, call,
                                      NULL, NULL, free_data);
}
