#include "ext/query/counted.h"
#include "ext/tables/etm_common.h"

enum { KEY_START = KEY_PROCESS + 1, KEY_LAST = KEY_START + 2, KEY_INSTRUCTIONS, KEY_COUNT };

static void set_keys(struct batch *batch, const uint32_t *rows, size_t count, uint64_t *restrict tuple,
                     size_t width) {
    const struct input *input = batch->stream->input;
    for (size_t i = 0; i < count; i++, tuple += width) {
        const struct step *range = &FLOW->steps[rows[i]];
        const struct link *link = step_link(FLOW, range);
        set_process_key(tuple, input, &link->from->who, (uint8_t)step_kind(range));
        set_place_keys(tuple, KEY_START, site_place(link->from, range->from));
        tuple_set_key(tuple, KEY_LAST, word(link->to->high | range->to));
        tuple_set_key(tuple, KEY_INSTRUCTIONS, integer(range_instructions(FLOW, range)));
    }
}

static void read_taken(struct batch *batch, const uint32_t *rows, size_t count, struct cell *cells) {
    for (size_t i = 0; i < count; i++)
        cells[i] = flag(FLOW->steps[rows[i]].link_and_flags & RANGE_TAKEN);
}

static struct row_source *open(const struct request *request) {
    static const struct counted_sum taken = {"taken_count", read_taken};
    static const struct counted blocks = {&etm_range_table, KEY_COUNT, set_keys, &taken, 1};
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
