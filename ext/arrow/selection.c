#include "ext/arrow/selection.h"

#include "ext/tables/all_tables.h"

static bool add_column(struct arrow_selection *selection, const char *name) {
    const struct column *column = request_use(&selection->request, name);
    if (!column)
        return false;
    if (column->flags & (PARAMETER | FILTER_ONLY))
        return fail("%s of %s can only be a filter", name, selection->request.table->name);
    FOR_EACH (earlier, &selection->columns)
        if (*earlier == column)
            return fail("the column %s is named twice", name);
    return vector_push(&selection->columns, column);
}

static bool add_columns(struct arrow_selection *selection, const struct selection_description *description) {
    const struct table *table = selection->request.table;
    for (size_t i = 0; i < description->column_count; i++)
        if (!add_column(selection, description->columns[i]))
            return false;
    for (size_t i = 0; !description->columns && i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        bool is_shown = !column_is_hidden(column) && !(column->flags & FILTER_ONLY);
        if (is_shown && !add_column(selection, column->name))
            return false;
    }
    return selection->columns.count || fail("name at least one column");
}

static int64_t *copy_values(struct arena *arena, const struct condition *condition) {
    int64_t *values = arena_allocate(arena, (condition->count + 1) * sizeof *values);
    for (size_t i = 0; values && i < condition->count; i++) {
        values[i] = condition->values[i];
        if (condition->kind == CONDITION_TEXTS)
            values[i] = (intptr_t)arena_text(arena, (const char *)values[i], SIZE_MAX);
    }
    return failed() ? NULL : values;
}

static bool check_condition(const struct column *column, const struct condition *condition) {
    if (!(column->flags & PARAMETER) && !column_is_comparable(column))
        return fail("%s cannot be a filter here; filter the result instead", column->name);
    bool wants_text = column->type == COLUMN_TEXT;
    if (condition->count && wants_text != (condition->kind == CONDITION_TEXTS))
        return fail("%s must be compared with %s", column->name, wants_text ? "text" : "integers");
    return true;
}

static bool add_range(struct request *request, const struct column *column, const struct condition *range) {
    struct test test = {
        .column = (int)(column - request->table->columns),
        .kind = range->kind == CONDITION_WITHIN ? TEST_RANGE : TEST_OUTSIDE_RANGE,
        .is_literal = true,
        .low = range->values[0],
        .high = range->values[1],
    };
    return filter_add(&request->filter, test);
}

static bool add_condition(struct arrow_selection *selection, const struct condition *condition) {
    struct request *request = &selection->request;
    const struct column *column = request_use(request, condition->column);
    if (!column || !check_condition(column, condition))
        return false;
    int64_t *values = copy_values(&selection->arena, condition);
    if (!values)
        return false;
    bool is_range = condition->kind == CONDITION_WITHIN || condition->kind == CONDITION_OUTSIDE;
    if (!is_range && condition->count == 1 && !condition->accepts_null)
        return request_equal(request, column->name, integer(values[0]));
    if (column->flags & PARAMETER)
        return fail("the parameter %s takes one value", column->name);
    if (is_range)
        return add_range(request, column, condition);
    if (!request_among(request, column->name, values, condition->count))
        return false;
    request->filter.tests[request->filter.count - 1].accepts_null = condition->accepts_null;
    return true;
}

static bool check_parameters(const struct request *request) {
    const struct table *table = request->table;
    for (size_t i = 0; i < MAX_PARAMETERS; i++)
        if (table->required_parameters >> i & 1 && !request->parameters[i].present)
            return fail("%s needs the parameter %s", table->name, table->columns[i].name);
    return true;
}

static bool describe(struct arrow_selection *selection, const struct selection_description *description) {
    struct request *request = &selection->request;
    const struct table *table = table_named(description->table);
    if (!table)
        return fail("there is no table %s; reports and your own tables can be read only with SQL",
                    description->table);
    request_start(request, request->trace, table);
    if (table->source && !trace_require(request->trace, table->source))
        return false;
    if (!add_columns(selection, description))
        return false;
    for (size_t i = 0; i < description->condition_count; i++)
        if (!add_condition(selection, &description->conditions[i]))
            return false;
    return check_parameters(request) && request_settle(request);
}

struct arrow_selection *selection_new(struct trace *trace, const struct selection_description *description) {
    struct arrow_selection *selection = NEW(struct arrow_selection);
    if (!selection) {
        trace_release(trace);
        return NULL;
    }
    selection->references = 1;
    selection->request.trace = trace;
    if (describe(selection, description))
        return selection;
    selection_release(selection);
    return NULL;
}

void selection_release(struct arrow_selection *selection) {
    if (--selection->references > 0)
        return;
    trace_release(selection->request.trace);
    vector_free(&selection->columns);
    arena_free(&selection->arena);
    free(selection);
}
