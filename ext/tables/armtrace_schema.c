#include "ext/tables/common.h"
#include "ext/tables/report.h"

// A column of some table or report.
struct entry {
    const char *kind, *table_name, *table_description;
    size_t position;
    struct report_field field;
    bool is_hidden;
};

#define ROW const struct entry *row = LIST_ROW(struct entry)
// clang-format off
#define COLUMNS(X) \
    X(kind, TEXT, 0, text(row->kind), "table or report") \
    X(table_name, TEXT, 0, text(row->table_name), "its name") \
    X(table_description, TEXT, 0, text(row->table_description), "what it holds") \
    X(position, INTEGER, 0, word(row->position), "from 0; parameters come first, in the order of the arguments") \
    X(column_name, TEXT, 0, text(row->field.name), "the column's name") \
    X(type, TEXT, 0, text(row->field.type), "INTEGER, REAL, TEXT or BLOB") \
    X(parameter, INTEGER, 0, flag(row->field.role != FIELD_COLUMN), "1 for a hidden column that takes an argument") \
    X(required, INTEGER, 0, flag(row->field.role == FIELD_REQUIRED), "1 for a parameter that must be given") \
    X(description, TEXT, 0, text(row->field.description), "what the column means") \
    X(hidden, INTEGER, 0, flag(row->is_hidden), "1 for a column that SELECT * leaves out")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {COLUMNS(DESCRIBE_COLUMN)};

static enum field_role role_of(const struct table *table, size_t index) {
    if (!(table->columns[index].flags & PARAMETER))
        return FIELD_COLUMN;
    return table->required_parameters >> index & 1 ? FIELD_REQUIRED : FIELD_PARAMETER;
}

static bool add_table(struct list_batch *list, const struct table *table) {
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        struct report_field field = {.name = column->name,
                                     .type = column_type_name(column->type),
                                     .description = column->description,
                                     .role = role_of(table, i)};
        struct entry entry = {.kind = "table",
                              .table_name = table->name,
                              .table_description = table->description,
                              .position = i,
                              .field = field,
                              .is_hidden = column_is_hidden(column)};
        if (!list_add(list, entry))
            return false;
    }
    return true;
}

static bool add_report(struct list_batch *list, const struct report *report) {
    for (size_t i = 0; i < report->field_count; i++) {
        struct entry entry = {.kind = "report",
                              .table_name = report->name,
                              .table_description = report->description,
                              .position = i,
                              .field = report->fields[i],
                              .is_hidden = report->fields[i].role != FIELD_COLUMN};
        if (!list_add(list, entry))
            return false;
    }
    return true;
}

// at[0] counts tables and at[1] reports.
static bool fill(struct list_batch *list) {
    if (all_tables[list->at[0]])
        return add_table(list, all_tables[list->at[0]++]);
    return all_reports[list->at[1]].name && add_report(list, &all_reports[list->at[1]++]);
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table armtrace_schema_table = {
    .name = "armtrace_schema",
    .description = "one row per column of a table or report",
    TABLE_COLUMNS(columns),
    .open = open,
    .size = TABLE_FUNCTION, // sorting and indexing in the engine need a trace's memory budget
    .needs_no_trace = true,
};
