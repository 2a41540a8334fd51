#include "ext/engine/counted.h"
#include "ext/tables/etm_common.h"

enum { KEY_PROCESS, KEY_FROM, KEY_TO = KEY_FROM + 2, KEY_FLAGS = KEY_TO + 2, KEY_COUNT };

static void set_keys(struct batch *batch, const uint32_t *rows, size_t count, uint64_t *restrict tuple,
                     size_t width) {
    for (size_t i = 0; i < count; i++, tuple += width) {
        const struct step *branch = &FLOW->steps[rows[i]];
        set_process_key(tuple, KEY_PROCESS, &step_link(FLOW, branch)->from->who);
        set_place_keys(tuple, KEY_FROM, branch_from(FLOW, branch));
        set_place_keys(tuple, KEY_TO, branch_to(FLOW, branch));
        tuple_set_key(tuple, KEY_FLAGS, integer(branch->link_and_flags & (STEP_KIND | STEP_INDIRECT)));
    }
}

static struct feed *open(const struct request *request) {
    static const struct counted edges = {&etm_branch_table, KEY_COUNT, set_keys, NULL, 0};
    return counted_feed(request, &edges);
}

#define ROW const uint64_t *row = batch_tuple(batch, index)
// clang-format off
#define COLUMNS(X) \
    X(pid, INTEGER, 0, counted_pid(row, KEY_PROCESS), "process") \
    WHERE_COLUMNS(X, from_, counted_place(batch, row, KEY_FROM)) \
    WHERE_COLUMNS(X, to_, counted_place(batch, row, KEY_TO)) \
    X(kind, TEXT, 0, text(step_kind_name(row[1 + KEY_FLAGS] & STEP_KIND)), \
      "as in etm_branch, gaps included") \
    X(indirect, INTEGER, 0, is_indirect(row[1 + KEY_FLAGS]), "1 if the target came from a register") \
    X(count, INTEGER, 0, counted_rows(batch, row), "how often it was taken") \
    X(file, TEXT, 0, counted_file(batch, row, KEY_PROCESS), "the recording's path")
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
