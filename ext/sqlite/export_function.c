// armtrace_export, and the connection as the exports see it.
#include "ext/export/export.h"
#include "ext/sqlite/registry.h"
#include "ext/sqlite/report_text.h"
#include "ext/sqlite/statement.h"

enum { MOST_ARGUMENTS = 127, MOST_COLUMNS = 64 };

// The exports know only the first member.
struct connected_host {
    struct export_host host;
    struct session *session;
};

static struct session *session_of(struct export_host *host) {
    return ((struct connected_host *)host)->session;
}

static struct trace *find_trace(struct export_host *host, const char *name) {
    return traces_find(&session_of(host)->traces, name);
}

static bool check_unlocked(struct export_host *host) {
    return traces_check_unlocked(&session_of(host)->traces, "write a file");
}

static bool bind_options(sqlite3_stmt *statement, const struct exporter *exporter) {
    const struct trace_part *part = &exporter->part;
    for (enum common_filter filter = 0; filter < FILTER_COUNT; filter++) {
        const struct common_filter_form *form = &common_filters[filter];
        if (part->filters[filter].present && form->type == COLUMN_TEXT)
            inner_bind_text(statement, form->parameter, cell_text(part->filters[filter]));
        else if (part->filters[filter].present)
            inner_bind_integer(statement, form->parameter, part->filters[filter].value);
    }
    return !failed() && inner_bind_text(statement, "trace", exporter->trace_name) &&
           inner_bind_text(statement, "source", part->source ? source_key(part->source) : NULL);
}

static sqlite3_stmt *prepare(const struct exporter *exporter, const char *sql) {
    struct report_context context = {.trace = exporter->part.trace};
    memcpy(context.filters, exporter->part.filters, sizeof context.filters);
    char *expanded = expand_report_text(sql, &context);
    sqlite3_stmt *statement =
        expanded ? inner_prepare(session_of(exporter->host)->connection, expanded) : NULL;
    sqlite3_free(expanded);
    return statement;
}

static struct sql_value value_in(sqlite3_stmt *statement, int column) {
    static const enum sql_type types[] = {[SQLITE_NULL] = SQL_NULL,
                                          [SQLITE_INTEGER] = SQL_INTEGER,
                                          [SQLITE_FLOAT] = SQL_REAL,
                                          [SQLITE_TEXT] = SQL_TEXT,
                                          [SQLITE_BLOB] = SQL_TEXT};
    struct sql_value value = {.name = sqlite3_column_name(statement, column),
                              .type = types[sqlite3_column_type(statement, column)]};
    value.integer = sqlite3_column_int64(statement, column);
    value.text = (const char *)sqlite3_column_text(statement, column);
    if (!value.name || (!value.text && value.type != SQL_NULL))
        fail_memory();
    return value;
}

static bool visit_row(struct exporter *exporter, sqlite3_stmt *statement, sql_row_visitor *visit,
                      void *state) {
    struct sql_value values[MOST_COLUMNS];
    int count = MIN(sqlite3_column_count(statement), MOST_COLUMNS);
    for (int i = 0; i < count; i++)
        values[i] = value_in(statement, i);
    return !failed() && visit(exporter, values, (size_t)count, state);
}

static bool each_row(struct exporter *exporter, const char *sql, sql_row_visitor *visit, void *state) {
    sqlite3_stmt *statement = prepare(exporter, sql);
    if (statement && bind_options(statement, exporter))
        while (inner_step(statement) && visit_row(exporter, statement, visit, state))
            continue;
    sqlite3_finalize(statement);
    return !failed();
}

static void give_result(sqlite3_context *context, const struct exporter *exporter) {
    const char *bytes = exporter->text.count ? (char *)exporter->text.items : "";
    if (exporter->output)
        sqlite3_result_int64(context, exporter->written);
    else if (exporter->is_binary_data)
        sqlite3_result_blob64(context, bytes, exporter->text.count, SQLITE_TRANSIENT);
    else
        sqlite3_result_text64(context, bytes, exporter->text.count, SQLITE_TRANSIENT, SQLITE_UTF8);
}

static void export(struct session *session, sqlite3_context *context, int count, sqlite3_value **arguments) {
    const char *texts[MOST_ARGUMENTS] = {0};
    for (int i = 0; i < count && !failed(); i++)
        texts[i] = text_argument(arguments[i], i == 0 ? "the format" : "an option");
    struct connected_host connected = {
        .host = {.find_trace = find_trace,
                 .check_unlocked = check_unlocked,
                 .each_row = each_row,
                 .longest_value = (size_t)sqlite3_limit(session->connection, SQLITE_LIMIT_LENGTH, -1)},
        .session = session};
    struct exporter exporter = {.host = &connected.host};
    if (!failed() && export_run(&exporter, texts[0], texts + 1, (size_t)count - 1))
        give_result(context, &exporter);
    exporter_free(&exporter);
}

int register_export(struct session *session) {
    return register_session_function(session, "armtrace_export", 1, MOST_ARGUMENTS, export);
}
