#include "decoder/trace/facts.h"
#include "ext/tables/common.h"

#define ROW const struct fact *row = &INPUT->facts.items[index]
// clang-format off
#define COLUMNS(X) \
    X(key, TEXT, 0, text(row->key), \
      "such as producer, command_line, clock, event, trace, samples or spe_period") \
    X(value, TEXT, 0, text(row->value), "its value; event has a row for each") \
    FILE_COLUMN(X, INPUT->recording)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool fill(struct list_batch *list) {
    struct input *input = list_input(list);
    list->batch.count = input && input_list_facts(input) ? input->facts.count : 0;
    return input != NULL;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table trace_info_table = {
    .name = "trace_info",
    .description = "one row per fact about a recording",
    TABLE_COLUMNS(columns),
    .open = open,
};
