#include "ext/tables/summary.h"

static const char *const who[] = {"time_ns", "stream", "cpu", "pid", "tid", "comm", NULL};
static const char *const where[] = {"el",         "pc",          "symbol",      "symbol_offset",
                                    "binary",     "elf_address", "source_file", "source_line",
                                    "mapping_id", "file",        NULL};

static void add_columns(const struct summary_plan *plan, const struct column *columns, size_t count) {
    memcpy(plan->columns + plan->table->column_count, columns, count * sizeof *columns);
    plan->table->column_count += count;
}

static bool borrow(const struct summary_plan *plan, const char *const *names) {
    for (; *names; names++) {
        int index = table_column_named(plan->base, *names);
        if (index < 0)
            return fail("%s has no column %s for %s", plan->base->name, *names, plan->table->name);
        struct column column = plan->base->columns[index];
        column.derive = NULL; // the summary's carrier serves its measures
        column.flags &= ~(unsigned)HIDDEN;
        if (column.flags & IS_TIME) {
            column.flags |= FILTER_ONLY | HIDDEN;
            column.description = "only for comparing, to choose what is added up";
        }
        add_columns(plan, &column, 1);
    }
    return true;
}

bool summary_complete(const struct summary_plan *plan) {
    static const struct column parameters[] = {TIMED_PARAMETERS};
    struct table *table = plan->table;
    table->columns = plan->columns;
    table->source = plan->base->source;
    table->rows = plan->base->rows;
    table->fold = plan->base->fold;
    table->prepare = plan->base->prepare;
    table->size = TABLE_LARGE;
    table->is_summary = true;
    add_columns(plan, parameters, COUNT_OF(parameters));
    bool has_one_place = table_column_named(plan->base, "pc") >= 0;
    if (!borrow(plan, who) || (has_one_place && !borrow(plan, where)) || !borrow(plan, plan->borrowed))
        return false;
    add_columns(plan, plan->own, plan->own_count);
    int scale = plan->scale ? table_column_named(table, plan->scale) : -1;
    table->scale = scale >= 0 ? &table->columns[scale] : NULL;
    return true;
}
