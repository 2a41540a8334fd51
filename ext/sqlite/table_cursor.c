#include "ext/sqlite/table_cursor.h"

#include "ext/sqlite/cursor_memory.h"
#include "ext/sqlite/hidden_collation.h"
#include "ext/sqlite/registry.h"

// What a statement keeps for one plan of a table.
struct table_plan {
    struct plan_memory base;
    bool is_ready;
    struct plan plan;
    enum hidden_collation collation;
    struct join_state join;
};

// Steps through the parts of a row source, a row at a time.
struct cursor {
    sqlite3_vtab_cursor base;
    struct part part;
    const uint64_t *tuple; // the current row, if the part has a view
    size_t at, row, rows_left;
    uint64_t repeats_left; // of a tuple that stands for several rows
    uint64_t rows_passed;
    bool is_at_end, has_current_trace;
    const struct table *table;
    const struct tuple_view *indexed_view;
    int8_t key_of[MAX_COLUMNS]; // in that view, or -1
    struct row_source *source;
    struct cursor_memory memory;
    struct table_plan *plan;
    sqlite3_value **arguments; // during xFilter
    struct arena argument_arena;
    struct query query;
};

static void clear_plan(struct plan_memory *plan) {
    join_state_clear(&((struct table_plan *)plan)->join);
}

int table_cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
    struct module_table *table = (struct module_table *)base;
    struct cursor *cursor = NEW(struct cursor);
    if (!cursor)
        return report_to_table(base);
    cursor->table = table->definition;
    request_start(&cursor->query.request, NULL, cursor->table);
    cursor_memory_open(&cursor->memory, table->session, base, clear_plan);
    *result = &cursor->base;
    return SQLITE_OK;
}

static void stop(struct cursor *cursor) {
    row_source_free(cursor->source);
    cursor->source = NULL;
    cursor->indexed_view = NULL;
    cursor->is_at_end = true;
    cursor->rows_left = cursor->repeats_left = 0;
}

int table_cursor_close(sqlite3_vtab_cursor *base) {
    struct cursor *cursor = (struct cursor *)base;
    stop(cursor);
    trace_release(cursor->query.request.trace);
    arena_free(&cursor->argument_arena);
    cursor_memory_close(&cursor->memory);
    free(cursor);
    return SQLITE_OK;
}

static inline void load_row(struct cursor *cursor) {
    cursor->row = part_row(&cursor->part, cursor->at);
    if (!cursor->part.view)
        return;
    cursor->tuple = batch_tuple(cursor->part.batch, cursor->row);
    if (!cursor->table->is_summary)
        cursor->repeats_left = cursor->tuple[tuple_count_word(&cursor->part.view->layout)] - 1;
}

static void index_view(struct cursor *cursor, const struct tuple_view *view) {
    const struct table *table = cursor->table;
    memset(cursor->key_of, -1, table->column_count);
    for (size_t key = 0; key < view->layout.keys; key++) {
        size_t offset = (uintptr_t)view->dimensions[key] - (uintptr_t)table->columns;
        if (offset < table->column_count * sizeof *table->columns)
            cursor->key_of[offset / sizeof *table->columns] = (int8_t)key;
    }
    cursor->indexed_view = view;
}

static void load_part(struct cursor *cursor) {
    if (!cursor->source || !row_source_next(cursor->source, &cursor->part) || failed()) {
        stop(cursor);
        return;
    }
    if (cursor->part.view && cursor->part.view != cursor->indexed_view)
        index_view(cursor, cursor->part.view);
    cursor->is_at_end = false;
    cursor->at = cursor->source->descending ? cursor->part.end - 1 : cursor->part.first;
    cursor->rows_left = cursor->part.end - cursor->part.first - 1;
    load_row(cursor);
}

// Runs work that may be long or may fail, and returns an SQLite result code.
__attribute__((noinline)) static int run_cancellably(struct cursor *cursor,
                                                     void (*work)(struct cursor *cursor)) {
    struct cancellation *outer = cancellation_install(&cursor->memory.session->cancellation);
    work(cursor);
    cancellation_install(outer);
    if (!failed())
        return SQLITE_OK;
    stop(cursor);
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

int table_cursor_next(sqlite3_vtab_cursor *base) {
    struct cursor *cursor = (struct cursor *)base;
    cursor->rows_passed++;
    return step_within_part(cursor) ? SQLITE_OK : run_cancellably(cursor, load_part);
}

int table_cursor_is_at_end(sqlite3_vtab_cursor *base) {
    return ((struct cursor *)base)->is_at_end;
}

// Runs the query from its start up to the row that SQLite is at.
static void run_to_current_row(struct cursor *cursor) {
    stop(cursor);
    cursor->source = query_source(&cursor->query);
    load_part(cursor);
    for (uint64_t left = cursor->rows_passed; left > 0 && !cursor->is_at_end; left--)
        if (!step_within_part(cursor))
            load_part(cursor);
}

static bool fail_for_misused_parameter(const struct table *table) {
    byte_vector names = {0};
    for (size_t i = 0; i < table_parameter_count(table); i++)
        bytes_format(&names, "%s%s", i ? ", " : "", table->columns[i].name);
    if (names.items)
        fail("give the parameters of %s as arguments, as in %s(%s), or with a plain \"=\"; they cannot be "
             "left out, selected or compared in this way",
             table->name, table->name, (char *)names.items);
    vector_free(&names);
    return false;
}

static bool has_varying_text_term(const struct table *table, const struct plan *plan, int operator_code) {
    for (const struct term *term = plan->terms; term < plan->terms + plan->term_count; term++)
        if (table->columns[term->column].type == COLUMN_TEXT && !term->is_literal &&
            term->operator_code == operator_code)
            return true;
    return false;
}

static bool check_plan(struct cursor *cursor) {
    struct table_plan *kept = cursor->plan;
    if (kept->plan.parameters.used_but_not_given)
        return fail_for_misused_parameter(cursor->table);
    bool has_equality = has_varying_text_term(cursor->table, &kept->plan, SQLITE_INDEX_CONSTRAINT_EQ);
    if (has_equality || has_varying_text_term(cursor->table, &kept->plan, OPERATOR_IN))
        kept->collation = find_hidden_collation(cursor->memory.session->connection);
    if (has_equality && kept->collation == COLLATION_IN_ROW_VALUE)
        return fail_for_collation_in_row_value();
    kept->is_ready = !failed();
    return kept->is_ready;
}

static bool choose_trace(struct cursor *cursor) {
    struct request *request = &cursor->query.request;
    if (cursor->table->needs_no_trace)
        return true;
    const char *name = cell_text(request->parameters[table_column_with(cursor->table, IS_TRACE)]);
    // A join's inner cursor stays with its trace, even if the host opens another between two steps.
    if (!name && cursor->has_current_trace)
        return true;
    struct trace *trace = traces_find(&cursor->memory.session->traces, name);
    if (!trace)
        return false;
    if (trace != request->trace && cursor->table->source && !trace_require(trace, cursor->table->source))
        return false;
    trace_retain(trace);
    trace_release(request->trace);
    request->trace = trace;
    cursor->has_current_trace = !name;
    return true;
}

static void start(struct cursor *cursor) {
    struct table_plan *kept = cursor->plan;
    struct query *query = &cursor->query;
    if (!kept->is_ready && !check_plan(cursor))
        return;
    if (!read_arguments(&kept->plan, cursor->arguments, kept->collation == COLLATION_NONE,
                        &cursor->argument_arena, &query->request))
        return;
    if (choose_trace(cursor) && query_begin(query))
        run_to_current_row(cursor);
}

static void adopt_plan(struct cursor *cursor, struct table_plan *kept, const char *text) {
    if (!kept->is_ready)
        plan_parse(text, &kept->plan);
    cursor->plan = kept;
    cursor->query.request.used = kept->plan.used;
    cursor->query.ordering = kept->plan.ordering;
    cursor->query.join = cursor->table->size == TABLE_FUNCTION ? NULL : &kept->join;
}

int table_cursor_filter(sqlite3_vtab_cursor *base, int serial, const char *plan, int count,
                        sqlite3_value **arguments) {
    (void)count;
    struct cursor *cursor = (struct cursor *)base;
    stop(cursor);
    arena_free(&cursor->argument_arena);
    struct table_plan *kept = cursor_memory_for(&cursor->memory, serial, sizeof *kept);
    if (!kept)
        return report_to_table(base->pVtab);
    if (kept != cursor->plan)
        adopt_plan(cursor, kept, plan);
    cursor->rows_passed = 0;
    cursor->arguments = arguments;
    return run_cancellably(cursor, start);
}

static int give(struct cursor *cursor, sqlite3_context *context, enum column_type type, struct cell cell) {
    if (type == COLUMN_ANY)
        type = cursor->part.batch->scratch.count ? COLUMN_TEXT : COLUMN_INTEGER;
    if (!cell.present) {
        sqlite3_result_null(context);
    } else if (type == COLUMN_INTEGER) {
        sqlite3_result_int64(context, cell.value);
    } else if (type == COLUMN_TEXT) {
        sqlite3_result_text(context, cell_text(cell), -1, SQLITE_TRANSIENT);
    } else if (type == COLUMN_STACK) {
        struct traced_stack stack = {.trace = cursor->query.request.trace, .stack = cell_stack(cell)};
        stack_texts_give(&cursor->memory.session->stack_texts, context, stack);
    } else {
        const byte_vector *bytes = (const byte_vector *)cell.value;
        sqlite3_result_blob(context, bytes->items, (int)bytes->count, SQLITE_TRANSIENT);
    }
    return SQLITE_OK;
}

// SQLite wants something that the tuples left out, so the query runs again with it.
static int run_again_with(struct cursor *cursor, enum late_keys keys) {
    struct query *query = &cursor->query;
    query->late_keys[query->late_key_count++] = keys;
    return run_cancellably(cursor, run_to_current_row);
}

static struct cell read_through_engine(struct cursor *cursor, const struct column *column) {
    return part_read_one(&cursor->query.request.filter.reader, &cursor->part, column, cursor->row);
}

__attribute__((noinline)) static int give_unusual(struct cursor *cursor, sqlite3_context *context,
                                                  const struct column *column) {
    if (column->flags & FILTER_ONLY) {
        fail("a row of %s has no one %s: compare it with =, <, > or BETWEEN, joined by AND, or use bucket",
             cursor->table->name, column->name);
        return report_to_table(cursor->base.pVtab);
    }
    if (cursor->part.view && !view_holds(cursor->part.view, cursor->table, column)) {
        int status = run_again_with(cursor, LATE_FILTERED_COLUMNS);
        if (status != SQLITE_OK || cursor->is_at_end)
            return status;
    }
    return give(cursor, context, column->type, read_through_engine(cursor, column));
}

int table_cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
    struct cursor *cursor = (struct cursor *)base;
    const struct column *column = &cursor->table->columns[index];
    if (cursor->part.view && cursor->key_of[index] >= 0)
        return give(cursor, context, column->type, tuple_key(cursor->tuple, (size_t)cursor->key_of[index]));
    if (column->flags & PARAMETER)
        return give(cursor, context, column->type, cursor->query.request.parameters[index]);
    if (cursor->part.view || !column->read)
        return give_unusual(cursor, context, column);
    // Only reads that load something can fail, and those give NULL.
    struct cell cell = column->read(cursor->part.batch, cursor->row);
    if (cell.present || !failed())
        return give(cursor, context, column->type, cell);
    report_to_function(context);
    return SQLITE_OK;
}

// A summary's row is known by its dimensions, in whatever order a plan has them.
static uint64_t hash_of_dimensions(const struct cursor *cursor) {
    uint64_t hash = 0;
    for (size_t i = 0; i < cursor->table->column_count; i++) {
        if (cursor->key_of[i] < 0)
            continue;
        struct cell cell = tuple_key(cursor->tuple, (size_t)cursor->key_of[i]);
        bool is_text = cell.present && cursor->table->columns[i].type == COLUMN_TEXT;
        hash = hash_mix(hash + cell.present, is_text ? hash_text(cell_text(cell)) : (uint64_t)cell.value);
    }
    return hash >> 2;
}

// An OR plan drops rowids that it has seen, so they differ with the arguments, although ids do not.
int table_cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    struct cursor *cursor = (struct cursor *)base;
    const struct column *key = table_row_key(cursor->table);
    bool is_summary = cursor->table->is_summary;
    if (!is_summary && cursor->part.view && view_key_of(cursor->part.view, key) < 0) {
        int status = run_again_with(cursor, LATE_ROW_KEY);
        if (status != SQLITE_OK || cursor->is_at_end)
            return status;
    }
    uint64_t row = is_summary ? hash_of_dimensions(cursor) : (uint64_t)read_through_engine(cursor, key).value;
    row += request_hash(&cursor->query.request) >> 2;
    *rowid = (sqlite3_int64)row;
    return SQLITE_OK;
}
