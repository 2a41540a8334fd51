// The virtual table that serves a report by running its statement.
#include "ext/sqlite/cursor_memory.h"
#include "ext/sqlite/hidden_collation.h"
#include "ext/sqlite/parameters.h"
#include "ext/sqlite/registry.h"
#include "ext/sqlite/report_run.h"

#include <stdio.h>

// Past this, the runs with other arguments are forgotten.
#define MOST_KEPT_BYTES (256 * MIB)
#define PLAN_FORMAT "given:%x:%x:%x:%x key:%d"

// What a statement keeps for one plan of a report.
struct report_plan {
    struct plan_memory base;
    bool is_ready;
    struct parameter_plan parameters;
    int key;         // the field that rows are looked up by, which is the last argument; or -1
    struct map runs; // by the hash of their arguments
    size_t kept_bytes;
};

// Goes through all rows of a run, or through those that a look-up found.
struct report_cursor {
    sqlite3_vtab_cursor base;
    const struct report *report;
    size_t parameter_count;
    struct cursor_memory memory;
    struct cell arguments[MAX_REPORT_PARAMETERS];
    struct arena argument_arena;
    uint64_t argument_hash;
    struct report_run *run;
    bool is_look_up;
    size_t row;
    const struct report_value *values; // NULL at the end
};

static int connect_table(sqlite3 *connection, void *client_data, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **message) {
    (void)count, (void)arguments, (void)message;
    const struct module_data *data = client_data;
    const struct report *report = data->definition;
    sqlite3_str *text = sqlite3_str_new(connection);
    for (const struct report_field *field = report->fields; field < report->fields + report->field_count;
         field++)
        declare_column(text, field->name, field->type, field->role != FIELD_COLUMN);
    int status = declare_table(connection, text);
    return status == SQLITE_OK ? module_table_new(data, result) : status;
}

static bool is_text(const struct report_field *field) {
    return strcmp(field->type, "TEXT") == 0;
}

// A join's equality on a column; -1 if there is none.
static int choose_key(const struct report *report, sqlite3_index_info *info) {
    int best = -1;
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *term = &info->aConstraint[i];
        bool is_equality = term->op == SQLITE_INDEX_CONSTRAINT_EQ || term->op == SQLITE_INDEX_CONSTRAINT_IS;
        if (!term->usable || !is_equality || term->iColumn < (int)report_parameter_count(report))
            continue;
        sqlite3_value *literal;
        if (sqlite3_vtab_in(info, i, -1) || sqlite3_vtab_rhs_value(info, i, &literal) == SQLITE_OK ||
            sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY") != 0)
            continue;
        // Reports put the columns that tell their rows apart first.
        if (best < 0 || term->iColumn < info->aConstraint[best].iColumn)
            best = i;
    }
    return best;
}

// The first run decodes a whole trace, so a report belongs on the outside of a join with a table.
static int best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    struct module_table *table = (struct module_table *)base;
    struct parameter_plan plan;
    int status = plan_parameters(info, report_parameter_count(table->definition), &plan);
    if (status != SQLITE_OK)
        return status;
    int key = choose_key(table->definition, info);
    if (key >= 0)
        info->aConstraintUsage[key].argvIndex = __builtin_popcount(plan.given) + 1;
    info->estimatedCost = key >= 0 ? 1e11 : 1e12;
    info->estimatedRows = key >= 0 ? 10 : 1000;
    if (plan.used_but_not_given)
        info->estimatedCost = COST_OF_A_MISUSE;
    info->idxNum = session_new_plan_serial(table->session);
    info->idxStr = sqlite3_mprintf(PLAN_FORMAT, plan.given, plan.positional, plan.literal,
                                   plan.used_but_not_given, key >= 0 ? info->aConstraint[key].iColumn : -1);
    info->needToFreeIdxStr = true;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static void forget_runs(struct plan_memory *base) {
    struct report_plan *plan = (struct report_plan *)base;
    for (size_t i = 0; i < plan->runs.capacity; i++)
        report_run_free((struct report_run *)plan->runs.entries[i].value);
    map_free(&plan->runs);
    plan->kept_bytes = 0;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
    struct module_table *table = (struct module_table *)base;
    struct report_cursor *cursor = NEW(struct report_cursor);
    if (!cursor)
        return report_to_table(base);
    cursor->report = table->definition;
    cursor->parameter_count = report_parameter_count(cursor->report);
    cursor_memory_open(&cursor->memory, table->session, base, forget_runs);
    *result = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    struct report_cursor *cursor = (struct report_cursor *)base;
    arena_free(&cursor->argument_arena);
    cursor_memory_close(&cursor->memory);
    free(cursor);
    return SQLITE_OK;
}

static int move_to(struct report_cursor *cursor, size_t row) {
    cursor->row = row;
    cursor->values = row == NO_REPORT_ROW ? NULL : report_run_row(cursor->run, row);
    return failed() ? report_to_table(cursor->base.pVtab) : SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *base) {
    struct report_cursor *cursor = (struct report_cursor *)base;
    return move_to(cursor,
                   cursor->is_look_up ? report_run_next_like(cursor->run, cursor->row) : cursor->row + 1);
}

static bool read_plan(struct report_cursor *cursor, struct report_plan *plan, const char *text) {
    struct parameter_plan *parameters = &plan->parameters;
    const char *name = cursor->report->name;
    // NOLINTNEXTLINE(cert-err34-c): best_index wrote the text.
    sscanf(text, PLAN_FORMAT, &parameters->given, &parameters->positional, &parameters->literal,
           &parameters->used_but_not_given, &plan->key);
    if (parameters->used_but_not_given)
        return fail("a parameter of %s is used without being set; pass it as an argument, as in %s(...)",
                    name, name);
    bool has_text_key = plan->key >= 0 && is_text(&cursor->report->fields[plan->key]);
    if (has_text_key && find_hidden_collation(cursor->memory.session->connection) == COLLATION_IN_ROW_VALUE)
        return fail_for_collation_in_row_value();
    plan->is_ready = !failed();
    return plan->is_ready;
}

static bool keep_argument(struct report_cursor *cursor, size_t index, sqlite3_value *value) {
    const struct report_field *field = &cursor->report->fields[index];
    sqlite3_int64 number = 0;
    if (is_text(field)) {
        const char *given = text_argument(value, field->name);
        cursor->arguments[index] = text(given ? arena_text(&cursor->argument_arena, given, SIZE_MAX) : NULL);
        number = given ? (sqlite3_int64)hash_text(given) : 0;
    } else if (integer_argument(value, field->name, &number)) {
        cursor->arguments[index] = integer(number);
    }
    cursor->argument_hash = hash_mix(cursor->argument_hash + index, (uint64_t)number);
    return !failed();
}

// False, without failure, when the arguments rule out every row.
static bool read_arguments(struct report_cursor *cursor, const struct parameter_plan *plan,
                           sqlite3_value **arguments) {
    const struct report *report = cursor->report;
    arena_free(&cursor->argument_arena);
    cursor->argument_hash = 0;
    for (size_t i = 0; i < cursor->parameter_count; i++) {
        sqlite3_value *value = plan->given >> i & 1 ? *arguments++ : NULL;
        cursor->arguments[i] = NO_VALUE;
        if (value && sqlite3_value_type(value) != SQLITE_NULL) {
            if (!keep_argument(cursor, i, value))
                return false;
        } else if (value && !null_leaves_out(plan, i, value)) {
            return false;
        } else if (report->fields[i].role == FIELD_REQUIRED) {
            return fail("%s needs its %s argument, as in %s('...')", report->name, report->fields[i].name,
                        report->name);
        }
    }
    return true;
}

static bool find_run(struct report_cursor *cursor, struct report_plan *plan) {
    struct report_run *before = cursor->run;
    cursor->run = map_get(&plan->runs, cursor->argument_hash);
    if (cursor->run)
        return true;
    plan->kept_bytes += before ? report_run_size(before) : KIB;
    if (plan->kept_bytes > MOST_KEPT_BYTES || (before && !report_run_is_complete(before)))
        forget_runs(&plan->base);
    struct report_run *run = report_run_start(cursor->memory.session, cursor->report, cursor->arguments);
    if (run && map_put(&plan->runs, cursor->argument_hash, run))
        cursor->run = run;
    else
        report_run_free(run);
    return cursor->run != NULL;
}

// False for a value that SQLite would convert before comparing; it then tests every row.
static bool key_value(const struct report_field *field, sqlite3_value *value, struct report_value *key) {
    *key = (struct report_value){.type = sqlite3_value_type(value)};
    if (key->type == SQLITE_TEXT)
        key->text = (const char *)sqlite3_value_text(value);
    else if (key->type == SQLITE_INTEGER)
        key->integer = sqlite3_value_int64(value);
    if (is_text(field))
        return key->type == SQLITE_NULL || (key->type == SQLITE_TEXT && key->text);
    return key->type == SQLITE_NULL || key->type == SQLITE_INTEGER;
}

static size_t first_row(struct report_cursor *cursor, struct report_plan *plan, int count,
                        sqlite3_value **arguments) {
    if (!read_arguments(cursor, &plan->parameters, arguments) || !find_run(cursor, plan))
        return NO_REPORT_ROW;
    struct report_value key;
    cursor->is_look_up =
        plan->key >= 0 && key_value(&cursor->report->fields[plan->key], arguments[count - 1], &key);
    return cursor->is_look_up
               ? report_run_first_like(cursor->run, (size_t)plan->key - cursor->parameter_count, key)
               : 0;
}

static int filter(sqlite3_vtab_cursor *base, int serial, const char *text, int count,
                  sqlite3_value **arguments) {
    struct report_cursor *cursor = (struct report_cursor *)base;
    struct cancellation *outer = cancellation_install(&cursor->memory.session->cancellation);
    struct report_plan *plan = cursor_memory_for(&cursor->memory, serial, sizeof *plan);
    bool is_ready = plan && (plan->is_ready || read_plan(cursor, plan, text));
    size_t row = is_ready ? first_row(cursor, plan, count, arguments) : NO_REPORT_ROW;
    cancellation_install(outer);
    return move_to(cursor, row);
}

static int is_at_end(sqlite3_vtab_cursor *base) {
    return !((struct report_cursor *)base)->values;
}

static struct report_value value_of(const struct report_cursor *cursor, size_t index) {
    if (index >= cursor->parameter_count)
        return cursor->values[index - cursor->parameter_count];
    struct cell argument = cursor->arguments[index];
    if (!argument.present)
        return (struct report_value){.type = SQLITE_NULL};
    if (is_text(&cursor->report->fields[index]))
        return (struct report_value){.type = SQLITE_TEXT, .text = cell_text(argument)};
    return (struct report_value){.type = SQLITE_INTEGER, .integer = argument.value};
}

static int column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
    struct report_value value = value_of((struct report_cursor *)base, (size_t)index);
    if (value.type == SQLITE_INTEGER)
        sqlite3_result_int64(context, value.integer);
    else if (value.type == SQLITE_FLOAT)
        sqlite3_result_double(context, value.real);
    else if (value.type == SQLITE_TEXT)
        sqlite3_result_text(context, value.text, -1, SQLITE_TRANSIENT);
    return SQLITE_OK;
}

// They start at a hash of the arguments, because a query with OR drops rows whose rowid it has seen.
static int rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *result) {
    const struct report_cursor *cursor = (struct report_cursor *)base;
    *result = (sqlite3_int64)(cursor->argument_hash >> 2) + (sqlite3_int64)cursor->row + 1;
    return SQLITE_OK;
}

int register_reports(struct session *session) {
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = best_index,
        .xDisconnect = module_table_free,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = filter,
        .xNext = next,
        .xEof = is_at_end,
        .xColumn = column,
        .xRowid = rowid,
    };
    int status = SQLITE_OK;
    for (const struct report *report = all_reports; status == SQLITE_OK && report->name; report++)
        status = register_module(session, report->name, &module, report);
    return status;
}
