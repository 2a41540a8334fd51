#include "ext/query/counted.h"
#include "ext/tables/etm_common.h"

enum { KEY_START = KEY_PROCESS + 1, KEY_LAST = KEY_START + 2, KEY_INSTRUCTIONS };

#define ROW const struct step *row = &FLOW->steps[index]
// clang-format off
#define DIMENSIONS(X) \
    X(key_process, INTEGER, FOLDABLE, process_key(batch, &step_link(FLOW, row)->from->who, (uint8_t)step_kind(row)), "") \
    PLACE_KEYS(X, key_start_, view_place(step_link(FLOW, row)->from, row->from)) \
    X(key_last, INTEGER, FOLDABLE, word(step_link(FLOW, row)->to->high | row->to), "") \
    X(key_instructions, INTEGER, FOLDABLE, integer(range_instructions(FLOW, row)), "")
// clang-format on
DIMENSIONS(DEFINE_READER)
DEFINE_READER(was_taken, INTEGER, FOLDABLE, flag(row->link_and_flags &RANGE_TAKEN), "")
#undef ROW

static struct row_source *open(const struct request *request) {
    static const struct column dimensions[] = {DIMENSIONS(DESCRIBE_COLUMN)};
    static const struct column taken = {.name = "taken_count",
                                        .flags = FOLDABLE,
                                        .read = read_column_was_taken,
                                        .read_many = read_many_was_taken};
    static const struct counted blocks = {.base = &etm_range_table,
                                          .dimensions = dimensions,
                                          .dimension_count = COUNT_OF(dimensions),
                                          .measures = &taken,
                                          .measure_count = 1};
    return counted_source(request, &blocks);
}

#define ROW const uint64_t *row = batch_tuple(batch, index)
// clang-format off
#define COLUMNS(X) \
    X(pid, INTEGER, 0, counted_pid(row), "process") \
    WHERE_COLUMNS(X, , counted_place(batch, row, KEY_START)) \
    X(last_pc, INTEGER, 0, tuple_key(row, KEY_LAST), "the last instruction's address") \
    X(instructions, INTEGER, 0, tuple_key(row, KEY_INSTRUCTIONS), "how many it has") \
    X(kind, TEXT, 0, text(step_kind_name(counted_own_byte(row))), \
      "the branch that it ends in; NULL for a barrier or an exception") \
    X(count, INTEGER, 0, counted_rows(batch, row), "how often it ran") \
    X(taken_count, INTEGER, 0, counted_sum(batch, row, 0), "how often its branch was taken") \
    X(file, TEXT, 0, counted_file(batch, row), "the recording's path")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {COUNTED_PARAMETERS, COLUMNS(DESCRIBE_COLUMN)};

const struct table etm_block_table = {
    .name = "etm_block",
    .description = "one row per distinct range of a process",
    TABLE_COLUMNS(columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .open = open,
};
