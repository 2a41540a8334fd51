// The one virtual table module behind all tables.
#include "ext/query/query.h"
#include "ext/sqlite/registry.h"

struct vtab {
    sqlite3_vtab base;
    struct session *session;
    const struct table *table;
};

struct cursor {
    sqlite3_vtab_cursor base;
    // The current row, and how far the part and the row's repeats still go.
    struct part part;
    const uint64_t *tuple;
    size_t at, row, rows_left;
    uint64_t repeats_left, rows_passed;
    bool is_at_end, has_current_trace;
    const struct table *table;
    struct row_source *source;
    struct arena arguments;
    struct query query;
};

static int declare(sqlite3 *connection, const struct table *table) {
    sqlite3_str *sql = sqlite3_str_new(connection);
    for (const struct column *column = table->columns; column < table->columns + table->column_count;
         column++)
        declare_column(sql, column->name, column_type_name(column->type), column->flags & PARAMETER);
    return declare_table(connection, sql);
}

static int connect(sqlite3 *connection, void *client_data, int count, const char *const *arguments,
                   sqlite3_vtab **result, char **message) {
    (void)count, (void)arguments, (void)message;
    const struct module_data *data = client_data;
    int status = declare(connection, data->definition);
    struct vtab *vtab = status == SQLITE_OK ? malloc(sizeof *vtab) : NULL;
    if (!vtab)
        return status == SQLITE_OK ? SQLITE_NOMEM : status;
    *vtab = (struct vtab){.session = session_retain(data->session), .table = data->definition};
    *result = &vtab->base;
    return SQLITE_OK;
}

static int disconnect(sqlite3_vtab *vtab) {
    session_release(((struct vtab *)vtab)->session);
    sqlite3_free(vtab->zErrMsg);
    free(vtab);
    return SQLITE_OK;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    struct vtab *vtab = (struct vtab *)base;
    info->idxNum = vtab->session->next_plan_serial = vtab->session->next_plan_serial % INT32_MAX + 1;
    return plan_query(vtab->table, info);
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
    struct vtab *vtab = (struct vtab *)base;
    struct cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    cursor->table = cursor->query.request.table = cursor->query.request.filter.table = vtab->table;
    cursor->query.session = vtab->session;
    session_enter(vtab->session);
    *result = &cursor->base;
    return SQLITE_OK;
}

static void stop(struct cursor *cursor) {
    row_source_free(cursor->source);
    cursor->source = NULL;
    cursor->is_at_end = true;
    cursor->rows_left = cursor->repeats_left = 0;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    struct cursor *cursor = (struct cursor *)base;
    stop(cursor);
    trace_release(cursor->query.request.trace);
    arena_free(&cursor->arguments);
    session_leave(cursor->query.session);
    free(cursor);
    return SQLITE_OK;
}

static inline void load_row(struct cursor *cursor) {
    cursor->row = part_row(&cursor->part, cursor->at);
    if (cursor->part.view) {
        cursor->tuple = batch_tuple(cursor->part.batch, cursor->row);
        cursor->repeats_left = cursor->tuple[tuple_count_word(&cursor->part.view->layout)] - 1;
    }
}

static void load_part(struct cursor *cursor) {
    cursor->is_at_end = !cursor->source || !row_source_next(cursor->source, &cursor->part) || failed();
    if (cursor->is_at_end) {
        stop(cursor);
        return;
    }
    cursor->at = cursor->source->descending ? cursor->part.end - 1 : cursor->part.first;
    cursor->rows_left = cursor->part.end - cursor->part.first - 1;
    load_row(cursor);
}

// Runs work that may be long or may fail. After a failure the files are checked again, even if some other
// statement stays open.
__attribute__((noinline)) static int watched(struct cursor *cursor, void (*work)(struct cursor *cursor)) {
    struct cancellation *outer = cancellation_install(&cursor->query.session->cancellation);
    work(cursor);
    cancellation_install(outer);
    if (!failed())
        return SQLITE_OK;
    stop(cursor);
    cursor->query.session->epoch++;
    return report_to_table(cursor->base.pVtab);
}

static inline bool step_within_part(struct cursor *cursor) {
    if (cursor->repeats_left) {
        cursor->repeats_left--;
        return true;
    }
    if (!cursor->rows_left)
        return false;
    cursor->rows_left--;
    cursor->at += cursor->source->descending ? (size_t)-1 : 1;
    load_row(cursor);
    return true;
}

static int next(sqlite3_vtab_cursor *base) {
    struct cursor *cursor = (struct cursor *)base;
    cursor->rows_passed++;
    return step_within_part(cursor) ? SQLITE_OK : watched(cursor, load_part);
}

static int is_at_end(sqlite3_vtab_cursor *base) {
    return ((struct cursor *)base)->is_at_end;
}

// Runs the query from its start up to the row that SQLite is at.
static void run(struct cursor *cursor) {
    stop(cursor);
    cursor->source = query_source(&cursor->query);
    load_part(cursor);
    for (uint64_t left = cursor->rows_passed; left > 0 && !cursor->is_at_end; left--)
        if (!step_within_part(cursor))
            load_part(cursor);
}

static void fail_unbound(const struct table *table) {
    byte_vector names = {0};
    for (size_t i = 0; table->columns[i].flags & PARAMETER; i++)
        bytes_format(&names, "%s%s", i ? ", " : "", table->columns[i].name);
    if (names.items)
        fail("give the parameters of %s as arguments, as in %s(%s), or with a plain \"=\"; they cannot be "
             "left out, selected or compared in this way",
             table->name, table->name, (char *)names.items);
    vector_free(&names);
}

static bool choose_trace(struct cursor *cursor) {
    struct request *request = &cursor->query.request;
    if (cursor->table->needs_no_trace)
        return true;
    const char *name = cell_text(request->parameters[table_column_with(cursor->table, IS_TRACE)]);
    // A join's inner cursor stays with its trace, even if the host opens another between two steps.
    if (!name && cursor->has_current_trace)
        return true;
    struct trace *trace = session_trace(cursor->query.session, name);
    if (!trace ||
        (trace != request->trace && cursor->table->source && !trace_require(trace, cursor->table->source)))
        return false;
    trace->references++;
    trace_release(request->trace);
    request->trace = trace;
    cursor->has_current_trace = !name;
    return true;
}

static void start(struct cursor *cursor) {
    if (cursor->query.plan.delivery == DELIVER_UNBOUND)
        fail_unbound(cursor->table);
    if (!failed() && choose_trace(cursor) && query_begin(&cursor->query))
        run(cursor);
}

static int filter(sqlite3_vtab_cursor *base, int serial, const char *plan, int count,
                  sqlite3_value **arguments) {
    (void)count;
    struct cursor *cursor = (struct cursor *)base;
    struct query *query = &cursor->query;
    stop(cursor);
    cursor->rows_passed = 0;
    if (query->serial != serial)
        plan_parse(plan, &query->plan);
    query->serial = serial;
    arena_free(&cursor->arguments);
    read_arguments(&query->plan, arguments, &cursor->arguments, query->request.parameters,
                   &query->request.filter);
    return watched(cursor, start);
}

static int give(sqlite3_context *context, enum column_type type, struct cell cell) {
    if (!cell.present) {
        sqlite3_result_null(context);
    } else if (type == COLUMN_INTEGER) {
        sqlite3_result_int64(context, cell.value);
    } else if (type == COLUMN_TEXT) {
        sqlite3_result_text(context, cell_text(cell), -1, SQLITE_TRANSIENT);
    } else if (type == COLUMN_STACK) {
        byte_vector text = {0};
        if (call_stack_format((const struct call_stack *)cell.value, &text))
            sqlite3_result_text(context, (char *)text.items, (int)text.count, free);
        else
            report_to_function(context);
    } else {
        const byte_vector *bytes = (const byte_vector *)cell.value;
        sqlite3_result_blob(context, bytes->items, (int)bytes->count, SQLITE_TRANSIENT);
    }
    return SQLITE_OK;
}

__attribute__((noinline)) static int give_absent_key(struct cursor *cursor, sqlite3_context *context,
                                                     int index) {
    const struct column *column = &cursor->table->columns[index];
    if (!column->derive || cursor->part.view->key_of[cursor->table->column_count] < 0) {
        cursor->query.has_filter_only_columns = true;
        int status = watched(cursor, run);
        if (status != SQLITE_OK || cursor->is_at_end)
            return status;
    }
    struct cell cell;
    part_read(cursor->table, &cursor->part, index, &(uint32_t){(uint32_t)cursor->row}, 1, &cell);
    return give(context, column->type, cell);
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
    struct cursor *cursor = (struct cursor *)base;
    const struct column *column = &cursor->table->columns[index];
    const struct tuple_view *view = cursor->part.view;
    if (view && view->key_of[index] >= 0)
        return give(context, column->type, tuple_key(cursor->tuple, (size_t)view->key_of[index]));
    if (column->flags & PARAMETER)
        return give(context, column->type, cursor->query.request.parameters[index]);
    if (view)
        return give_absent_key(cursor, context, index);
    // Only reads that load something can fail, and those give NULL.
    struct cell cell = column->read(cursor->part.batch, cursor->row);
    if (cell.present || !failed())
        return give(context, column->type, cell);
    report_to_function(context);
    return SQLITE_OK;
}

static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    struct cursor *cursor = (struct cursor *)base;
    if (cursor->part.view && cursor->part.view->rowid_key < 0) {
        cursor->query.has_rowid = true;
        cursor->query.adds_rowid_last = cursor->query.has_filter_only_columns;
        int status = watched(cursor, run);
        if (status != SQLITE_OK || cursor->is_at_end)
            return status;
    }
    *rowid = cursor->part.view ? (int64_t)cursor->tuple[1 + cursor->part.view->rowid_key]
                               : rowid_of(cursor->table, cursor->part.batch, cursor->row);
    return SQLITE_OK;
}

int register_table(struct session *session, const struct table *table) {
    static const sqlite3_module module = {
        .xConnect = connect,
        .xBestIndex = best_index,
        .xDisconnect = disconnect,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = filter,
        .xNext = next,
        .xEof = is_at_end,
        .xColumn = read_column,
        .xRowid = read_rowid,
    };
    return register_module(session, table->name, &module, table);
}
