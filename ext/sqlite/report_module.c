// The virtual table that serves a report by running its statement.
#include "ext/sqlite/inner.h"
#include "ext/sqlite/registry.h"
#include "ext/tables/report.h"

enum { MAX_REPORT_PARAMETERS = 8, UNBOUND_PARAMETER = 1 << MAX_REPORT_PARAMETERS };

struct report_table {
    sqlite3_vtab base;
    struct session *session;
    const struct report *report;
    int parameter_count;
};

struct report_cursor {
    sqlite3_vtab_cursor base;
    sqlite3_stmt *statement;
    sqlite3_value *arguments[MAX_REPORT_PARAMETERS];
    uint64_t rowid;
    bool has_row;
};

static int connect_table(sqlite3 *connection, void *client_data, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **message) {
    (void)count, (void)arguments, (void)message;
    const struct module_data *data = client_data;
    struct report_table table = {.session = data->session, .report = data->definition};
    sqlite3_str *text = sqlite3_str_new(connection);
    for (size_t i = 0; i < table.report->field_count; i++) {
        const struct report_field *field = &table.report->fields[i];
        table.parameter_count += field->role != FIELD_COLUMN;
        declare_column(text, field->name, field->type, field->role != FIELD_COLUMN);
    }
    int status = declare_table(connection, text);
    if (status != SQLITE_OK)
        return status;
    struct report_table *copy = sqlite3_malloc(sizeof table);
    if (!copy)
        return SQLITE_NOMEM;
    *copy = table;
    *result = &copy->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table) {
    sqlite3_free(table);
    return SQLITE_OK;
}

// idxNum has a bit for each parameter that is given.
static int best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    int given = 0;
    for (int parameter = 0; parameter < ((struct report_table *)base)->parameter_count; parameter++) {
        int usable = -1;
        bool is_compared = false;
        for (int i = 0; i < info->nConstraint; i++) {
            const struct sqlite3_index_constraint *term = &info->aConstraint[i];
            bool matches = term->iColumn == parameter && term->op == SQLITE_INDEX_CONSTRAINT_EQ;
            is_compared |= matches;
            usable = matches && term->usable && usable < 0 ? i : usable;
        }
        if (usable >= 0) {
            info->aConstraintUsage[usable] = (struct sqlite3_index_constraint_usage){++given, true};
            info->idxNum |= 1 << parameter;
        } else if (is_compared) {
            return SQLITE_CONSTRAINT;
        } else if (info->colUsed >> parameter & 1) {
            info->idxNum |= UNBOUND_PARAMETER;
        }
    }
    // Each run decodes a whole trace, so a report belongs on the outside of a join.
    info->estimatedCost = info->idxNum & UNBOUND_PARAMETER ? 1e30 : 1e12;
    info->estimatedRows = 1000;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
    struct report_cursor *cursor = NEW(struct report_cursor);
    if (!cursor)
        return report_to_table(base);
    session_enter(((struct report_table *)base)->session);
    *result = &cursor->base;
    return SQLITE_OK;
}

static void clear(struct report_cursor *cursor) {
    sqlite3_finalize(cursor->statement);
    for (size_t i = 0; i < MAX_REPORT_PARAMETERS; i++)
        sqlite3_value_free(cursor->arguments[i]);
    *cursor = (struct report_cursor){.base = cursor->base};
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    clear((struct report_cursor *)base);
    session_leave(((struct report_table *)base->pVtab)->session);
    free(base);
    return SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *base) {
    struct report_cursor *cursor = (struct report_cursor *)base;
    cursor->rowid++;
    cursor->has_row = inner_step(cursor->statement);
    return failed() ? report_to_table(base->pVtab) : SQLITE_OK;
}

// `text` receives a text argument. Rowids start at a hash of the arguments, because a query with OR drops
// rows whose rowid it has seen.
static bool bind_argument(struct report_cursor *cursor, const struct report_field *field,
                          sqlite3_value *value, const char **text) {
    sqlite3_int64 number;
    if (strcmp(field->type, "TEXT") == 0) {
        *text = text_argument(value, field->name);
        cursor->rowid = hash_mix(cursor->rowid, *text ? hash_text(*text) : 0);
        return *text && inner_bind_text(cursor->statement, field->name, *text);
    }
    if (!integer_argument(value, field->name, &number))
        return false;
    cursor->rowid = hash_mix(cursor->rowid, (uint64_t)number);
    return inner_bind_integer(cursor->statement, field->name, number);
}

static bool bind_source(const struct report_table *table, sqlite3_stmt *statement, const char *name,
                        const char *wanted) {
    if (!sqlite3_bind_parameter_index(statement, ":source"))
        return true;
    struct cancellation *outer = cancellation_install(&table->session->cancellation);
    const struct trace *trace = session_trace(table->session, name);
    cancellation_install(outer);
    const char *source = trace ? choose_source(trace, wanted) : NULL;
    return source && inner_bind_text(statement, "source", source);
}

static bool bind_arguments(struct report_cursor *cursor, int given, sqlite3_value **arguments) {
    const struct report_table *table = (struct report_table *)cursor->base.pVtab;
    const char *trace = NULL, *source = NULL;
    for (int i = 0; i < table->parameter_count; i++) {
        const struct report_field *field = &table->report->fields[i];
        const char *text = NULL;
        if (given >> i & 1 && !(cursor->arguments[i] = sqlite3_value_dup(*arguments++)))
            return fail_memory();
        bool is_null = !cursor->arguments[i] || sqlite3_value_type(cursor->arguments[i]) == SQLITE_NULL;
        if (is_null && field->role == FIELD_REQUIRED)
            return fail("%s needs its %s argument, as in %s('...')", table->report->name, field->name,
                        table->report->name);
        cursor->rowid = hash_mix(cursor->rowid, (uint64_t)i);
        if (!is_null && !bind_argument(cursor, field, cursor->arguments[i], &text))
            return false;
        trace = strcmp(field->name, "trace") == 0 ? text : trace;
        source = strcmp(field->name, "source") == 0 ? text : source;
    }
    return bind_source(table, cursor->statement, trace, source);
}

static int filter(sqlite3_vtab_cursor *base, int given, const char *plan, int count,
                  sqlite3_value **arguments) {
    (void)plan, (void)count;
    struct report_cursor *cursor = (struct report_cursor *)base;
    const struct report_table *table = (struct report_table *)base->pVtab;
    clear(cursor);
    if (given & UNBOUND_PARAMETER)
        fail("a parameter of %s is used without being set; pass it as an argument, as in %s(...)",
             table->report->name, table->report->name);
    else
        cursor->statement = inner_prepare(table->session->connection, table->report->sql);
    return cursor->statement && bind_arguments(cursor, given, arguments) ? next(base)
                                                                         : report_to_table(base->pVtab);
}

static int is_at_end(sqlite3_vtab_cursor *base) {
    return !((struct report_cursor *)base)->has_row;
}

static int column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
    const struct report_cursor *cursor = (struct report_cursor *)base;
    int parameter_count = ((struct report_table *)base->pVtab)->parameter_count;
    if (index >= parameter_count)
        sqlite3_result_value(context, sqlite3_column_value(cursor->statement, index - parameter_count));
    else if (cursor->arguments[index])
        sqlite3_result_value(context, cursor->arguments[index]);
    return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *result) {
    *result = (sqlite3_int64)((struct report_cursor *)base)->rowid;
    return SQLITE_OK;
}

int register_reports(struct session *session) {
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = best_index,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = filter,
                                          .xNext = next,
                                          .xEof = is_at_end,
                                          .xColumn = column,
                                          .xRowid = rowid};
    int status = SQLITE_OK;
    for (const struct report *report = all_reports; status == SQLITE_OK && report->name; report++)
        status = register_module(session, report->name, &module, report);
    return status;
}
