#include "ext/tables/binaries.h"

static bool covers_code(struct line_rows rows, size_t at) {
    return rows.items[at].file && at + 1 < rows.count;
}

#define ROW const struct line_row *row = *LIST_ROW(const struct line_row *)
// clang-format off
#define COLUMNS(X) \
    X(binary, TEXT, 0, text(current_binary(batch)->file->path), "the recorded path") \
    X(elf_address, INTEGER, 0, word(row->address), "where the row starts, as linked") \
    X(end_address, INTEGER, 0, word(row[1].address), \
      "where the next starts; the same for a row that covers no instruction") \
    X(source_file, TEXT, 0, text(row->file), "source file") \
    X(source_line, INTEGER, 0, number_of_line(row), "line; NULL for code that belongs to none") \
    X(source_column, INTEGER, 0, integer_if(row->column, row->column), "column") \
    X(discriminator, INTEGER, 0, integer(row->discriminator), "tells blocks of one line apart") \
    X(is_statement, INTEGER, 0, flag(row->is_statement), "1 where a debugger would stop") \
    X(symbol, TEXT, 0, text(location_symbol_name((struct location){current_binary(batch), row->address})), \
      "the function that holds the address") \
    X(build_id, TEXT, 0, text(current_binary(batch)->file->build_id_text), "the binary's, as recorded")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

// A step per compilation unit; at[1] counts those of the current binary.
static bool fill(struct list_batch *list) {
    while (list->at[0] == 0 || list->at[1] == binary_unit_count(current_binary(&list->batch))) {
        list->at[1] = 0;
        if (failed() || !next_binary(list))
            return false;
    }
    struct line_rows rows =
        failed() ? (struct line_rows){0} : binary_unit_rows(current_binary(&list->batch), list->at[1]++);
    for (size_t at = 0; at < rows.count; at++)
        if (covers_code(rows, at) && !list_add(list, (const struct line_row *){&rows.items[at]}))
            return false;
    return true;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table line_table = {
    .name = "line",
    .description = "one row per row of a binary's line table",
    TABLE_COLUMNS(columns),
    .open = open,
};
