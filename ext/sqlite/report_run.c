#include "ext/sqlite/report_run.h"

#include "ext/sqlite/report_text.h"
#include "ext/sqlite/statement.h"

// Chains the rows that have one hash in one column.
struct row_index {
    bool is_built;
    size_t column;
    struct map first_by_hash; // plus one
    VECTOR(size_t) next;
};

// One run of a report's statement, with the rows that it has given so far.
struct report_run {
    sqlite3_stmt *statement; // NULL once it has ended
    sqlite3_stmt *excuse;    // says why there are no rows; optional
    size_t width, row_count;
    VECTOR(struct report_value) values;
    struct arena texts;
    struct row_index index;
};

void report_run_free(struct report_run *run) {
    if (!run)
        return;
    sqlite3_finalize(run->statement);
    sqlite3_finalize(run->excuse);
    vector_free(&run->values);
    arena_free(&run->texts);
    map_free(&run->index.first_by_hash);
    vector_free(&run->index.next);
    free(run);
}

static struct cell argument_named(const struct report *report, const struct cell *arguments,
                                  const char *name) {
    int index = report_parameter_named(report, name);
    return WHEN(index >= 0, arguments[index]);
}

// Users take the first argument for the function's name.
static void explain_missing_trace(const struct report *report, const char *name) {
    if (!name || report_parameter_named(report, "trace") != 0 ||
        report_parameter_named(report, "function") != 1)
        return;
    struct error error;
    error_take(&error);
    if (error.kind == ERROR_GENERAL)
        fail("%s. The first argument of %s is the trace and the second the function: %s(NULL, '%s')",
             error.message, report->name, report->name, name);
    else
        fail_with(&error);
}

static bool bind_arguments(sqlite3_stmt *statement, const struct report *report, const struct cell *arguments,
                           const struct source *source) {
    for (size_t i = 0; statement && i < report_parameter_count(report) && !failed(); i++) {
        const struct report_field *field = &report->fields[i];
        if (arguments[i].present && strcmp(field->type, "TEXT") == 0)
            inner_bind_text(statement, field->name, cell_text(arguments[i]));
        else if (arguments[i].present)
            inner_bind_integer(statement, field->name, arguments[i].value);
    }
    return !failed() && (!statement || !source || inner_bind_text(statement, "source", source_key(source)));
}

static bool prepare(struct report_run *run, struct session *session, const struct report *report,
                    const struct cell *arguments) {
    const char *name = cell_text(argument_named(report, arguments, "trace"));
    struct report_context context = {.trace = traces_find(&session->traces, name)};
    if (!context.trace) {
        explain_missing_trace(report, name);
        return false;
    }
    for (enum common_filter filter = 0; filter < FILTER_COUNT; filter++)
        context.filters[filter] = argument_named(report, arguments, common_filters[filter].parameter);
    const struct source *source = NULL;
    if (strstr(report->sql, ":source"))
        source = trace_choose_source(context.trace, cell_text(argument_named(report, arguments, "source")));

    char *sql = failed() ? NULL : expand_report_text(report->sql, &context);
    const char *rest = sql;
    run->statement = sql ? inner_prepare_next(session->connection, &rest) : NULL;
    run->excuse = run->statement ? inner_prepare_next(session->connection, &rest) : NULL;
    sqlite3_free(sql);
    return bind_arguments(run->statement, report, arguments, source) &&
           bind_arguments(run->excuse, report, arguments, source);
}

struct report_run *report_run_start(struct session *session, const struct report *report,
                                    const struct cell *arguments) {
    struct report_run *run = NEW(struct report_run);
    if (!run)
        return NULL;
    run->width = report->field_count - report_parameter_count(report);
    if (prepare(run, session, report, arguments))
        return run;
    report_run_free(run);
    return NULL;
}

// Neighbouring rows often have the same text, which is then kept once.
static const char *keep_text(struct report_run *run, int column) {
    const char *text = (const char *)sqlite3_column_text(run->statement, column);
    if (!text) {
        fail_memory();
        return NULL;
    }
    const struct report_value *above =
        run->row_count ? &run->values.items[run->values.count - run->width] : NULL;
    if (above && above->type == SQLITE_TEXT && strcmp(above->text, text) == 0)
        return above->text;
    return arena_text(&run->texts, text, SIZE_MAX);
}

static bool keep_row(struct report_run *run) {
    for (int column = 0; column < (int)run->width; column++) {
        struct report_value value = {.type = sqlite3_column_type(run->statement, column)};
        if (value.type == SQLITE_INTEGER)
            value.integer = sqlite3_column_int64(run->statement, column);
        else if (value.type == SQLITE_FLOAT)
            value.real = sqlite3_column_double(run->statement, column);
        else if (value.type == SQLITE_TEXT)
            value.text = keep_text(run, column);
        if (failed() || !vector_push(&run->values, value))
            return false;
    }
    run->row_count++;
    return true;
}

static bool fetch_row(struct report_run *run) {
    if (!run->statement)
        return false;
    if (inner_step(run->statement))
        return keep_row(run);
    if (!failed() && run->row_count == 0 && run->excuse && inner_step(run->excuse))
        fail("%s", (const char *)sqlite3_column_text(run->excuse, 0));
    sqlite3_finalize(run->statement);
    sqlite3_finalize(run->excuse);
    run->statement = run->excuse = NULL;
    return false;
}

const struct report_value *report_run_row(struct report_run *run, size_t row) {
    while (row >= run->row_count)
        if (!fetch_row(run))
            return NULL;
    return &run->values.items[row * run->width];
}

bool report_run_is_complete(const struct report_run *run) {
    return !run->statement;
}

size_t report_run_size(const struct report_run *run) {
    return sizeof *run + vector_bytes(&run->values) + run->texts.total + vector_bytes(&run->index.next);
}

// The same for numbers that are equal.
static uint64_t hash_of(struct report_value value) {
    if (value.type == SQLITE_TEXT)
        return hash_text(value.text);
    if (value.type == SQLITE_NULL)
        return 0;
    double real = value.type == SQLITE_FLOAT ? value.real + 0.0 : (double)value.integer;
    return hash_bytes(0, &real, sizeof real);
}

static bool build_index(struct report_run *run, size_t column) {
    struct row_index *index = &run->index;
    while (fetch_row(run))
        continue;
    map_free(&index->first_by_hash);
    index->is_built = false;
    if (failed() || !vector_reserve(&index->next, run->row_count))
        return false;
    for (size_t row = run->row_count; row-- > 0;) {
        uint64_t hash = hash_of(run->values.items[row * run->width + column]);
        index->next.items[row] = map_number(&index->first_by_hash, hash) - 1;
        if (!map_put_number(&index->first_by_hash, hash, row + 1))
            return false;
    }
    index->column = column;
    index->is_built = true;
    return true;
}

size_t report_run_first_like(struct report_run *run, size_t column, struct report_value value) {
    if (!(run->index.is_built && run->index.column == column) && !build_index(run, column))
        return NO_REPORT_ROW;
    return map_number(&run->index.first_by_hash, hash_of(value)) - 1;
}

size_t report_run_next_like(const struct report_run *run, size_t row) {
    return run->index.next.items[row];
}
