#include "ext/query/counted.h"
#include "ext/tables/etm_common.h"

enum { KEY_FROM = KEY_PROCESS + 1, KEY_TO = KEY_FROM + 2 };

#define ROW const struct step *row = &FLOW->steps[index]
// clang-format off
#define DIMENSIONS(X) \
    X(key_process, INTEGER, FOLDABLE, \
      process_key(batch, &step_link(FLOW, row)->from->who, row->link_and_flags & (STEP_KIND | STEP_INDIRECT)), "") \
    PLACE_KEYS(X, key_from_, branch_from(FLOW, row)) \
    PLACE_KEYS(X, key_to_, branch_to(FLOW, row))
// clang-format on
DIMENSIONS(DEFINE_READER)
#undef ROW

static struct row_source *open(const struct request *request) {
    static const struct column dimensions[] = {DIMENSIONS(DESCRIBE_COLUMN)};
    static const struct counted edges = {
        .base = &etm_branch_table, .dimensions = dimensions, .dimension_count = COUNT_OF(dimensions)};
    return counted_source(request, &edges);
}

#define ROW const uint64_t *row = batch_tuple(batch, index)
// clang-format off
#define COLUMNS(X) \
    X(pid, INTEGER, 0, counted_pid(row), "process") \
    WHERE_COLUMNS(X, from_, counted_place(batch, row, KEY_FROM)) \
    WHERE_COLUMNS(X, to_, counted_place(batch, row, KEY_TO)) \
    X(kind, TEXT, 0, text(step_kind_name(counted_own_byte(row) & STEP_KIND)), \
      "as in etm_branch, gaps included") \
    X(indirect, INTEGER, 0, is_indirect(counted_own_byte(row)), "1 if the target came from a register") \
    X(count, INTEGER, 0, counted_rows(batch, row), "how often it was taken") \
    X(file, TEXT, 0, counted_file(batch, row), "the recording's path")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {COUNTED_PARAMETERS, COLUMNS(DESCRIBE_COLUMN)};

const struct table etm_edge_table = {
    .name = "etm_edge",
    .description = "one row per distinct branch of a process",
    TABLE_COLUMNS(columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .open = open,
};
