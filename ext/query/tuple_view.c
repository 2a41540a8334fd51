// Describes an aggregation.
#include "ext/query/aggregation.h"

bool view_add_dimension(struct tuple_view *view, const struct column *column, bool descending) {
    struct tuple_layout *layout = &view->layout;
    if (column->flags & (PARAMETER | FILTER_ONLY) || view_key_of(view, column) >= 0)
        return true;
    if (layout->keys == MAX_TUPLE_KEYS || column->flags & TRANSIENT)
        return false;
    size_t key = layout->keys++;
    view->dimensions[key] = column;
    layout->text_keys |= (uint64_t)(column->type == COLUMN_TEXT) << key;
    layout->descending_keys |= (uint64_t)descending << key;
    return true;
}

// Every tuple has its count anyway.
void view_add_measure(struct tuple_view *view, const struct column *column) {
    if (!(column->flags & IS_ROW_COUNT) && view_sum_of(view, column) < 0)
        view->measures[view->layout.sums++] = column;
}

bool view_add_used(struct tuple_view *view, const struct table *table, uint64_t used) {
    bool needs_carrier = false;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!(used >> MIN(i, LAST_USED_BIT) & 1))
            continue;
        if (column->derive && (i >= LAST_USED_BIT || column->flags & MEASURE))
            needs_carrier = true;
        else if (column->flags & MEASURE)
            view_add_measure(view, column);
        else if (!view_add_dimension(view, column, false))
            return false;
    }
    if (needs_carrier && table->scale)
        view_add_measure(view, table->scale);
    return !needs_carrier || view_add_dimension(view, table->carrier, false);
}

bool is_narrow(const struct table *table, uint64_t used, size_t most_keys) {
    struct tuple_view trial;
    trial.layout = (struct tuple_layout){0};
    return view_add_used(&trial, table, used) && trial.layout.keys <= most_keys;
}
