#include "ext/query/table.h"

const char *column_type_name(enum column_type type) {
    static const char *const names[] = {[COLUMN_INTEGER] = "INTEGER",
                                        [COLUMN_TEXT] = "TEXT",
                                        [COLUMN_BLOB] = "BLOB",
                                        [COLUMN_STACK] = "TEXT",
                                        [COLUMN_ANY] = ""};
    return names[type];
}

int table_column_with(const struct table *table, unsigned role) {
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].flags & role)
            return (int)i;
    return -1;
}

int table_column_named(const struct table *table, const char *name) {
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return (int)i;
    return -1;
}

size_t table_parameter_count(const struct table *table) {
    size_t count = 0;
    while (count < table->column_count && table->columns[count].flags & PARAMETER)
        count++;
    return count;
}

#define ROW size_t row = index
DEFINE_READER(position, INTEGER, 0,
              integer(batch->stream ? batch_id(batch, (uint32_t)row) : batch->first_rowid + (int64_t)row), "")

const struct column position_column = {
    .name = "position", .read = read_column_position, .read_many = read_many_position};

const struct column *table_row_key(const struct table *table) {
    int id = table->id_repeats ? -1 : table_column_with(table, IS_ID);
    return id >= 0 ? &table->columns[id] : &position_column;
}

static bool shares_a_role(const struct table *table, size_t index) {
    for (unsigned role = FIRST_ROLE; role <= LAST_ROLE; role <<= 1)
        if (table->columns[index].flags & role && table_column_with(table, role) != (int)index)
            return true;
    return false;
}

// NULL if there is none.
static const char *problem_with(const struct table *table, size_t index) {
    const struct column *column = &table->columns[index];
    bool follows_parameters = index == 0 || column[-1].flags & PARAMETER;
    if (table_column_named(table, column->name) != (int)index || shares_a_role(table, index))
        return "has the name or the role of another";
    if (column->flags & PARAMETER && (index >= MAX_PARAMETERS || !follows_parameters))
        return "is a parameter, but not among the first columns";
    if (index >= LAST_USED_BIT && !column->derive && !(column->flags & MEASURE))
        return "is past the columns whose use SQLite reports, and is neither derived nor a measure";
    if (index >= LAST_USED_BIT && table->is_summary && !(column->flags & MEASURE))
        return "is a dimension past the columns whose use SQLite reports";
    if ((column->derive && !table->carrier) || (column->flags & SCALED && !table->scale))
        return "is derived from something that the table lacks";
    if (column->flags & IS_BUCKET && table_column_with(table, IS_TIME) < 0)
        return "needs a time";
    if (column->flags & TRANSIENT && table->is_summary)
        return "is transient, and so cannot be a dimension";
    return NULL;
}

bool table_check(const struct table *table) {
    if (table->column_count > MAX_COLUMNS)
        return fail("the table %s has more than %d columns", table->name, MAX_COLUMNS);
    for (size_t i = 0; i < table->column_count; i++) {
        const char *problem = problem_with(table, i);
        if (problem)
            return fail("%s.%s %s", table->name, table->columns[i].name, problem);
    }
    return true;
}
