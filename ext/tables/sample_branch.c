#include "ext/tables/sample_common.h"

#define FLAGS sample_word(SAMPLES, row->branch_offset + BRANCH_FLAGS)

// Some hardware fills unused entries, and what it may not show, with 0.
static struct place end_of(struct batch *batch, const struct sample_part *row, size_t offset) {
    uint64_t address = sample_word(SAMPLES, row->branch_offset + offset);
    return address ? sample_place(SAMPLES, OWNER, address, OWNER->mode) : (struct place){0};
}

enum { MISPREDICTED = 1, PREDICTED = 2 };
#define CYCLES ((int64_t)bits_of(FLAGS, 19, 4))

#define ROW PART_ROW
// clang-format off
#define COLUMNS(X) \
    SAMPLE_ID_COLUMN(X) \
    X(depth, INTEGER, 0, integer(row->index), "0 for the most recent branch") \
    WHERE_COLUMNS(X, from_, end_of(batch, row, BRANCH_FROM)) \
    WHERE_COLUMNS(X, to_, end_of(batch, row, BRANCH_TO)) \
    X(kind, TEXT, 0, text(branch_type_name(FLAGS)), "such as call, return or conditional, if recorded") \
    X(mispredicted, INTEGER, 0, integer_if(FLAGS & (MISPREDICTED | PREDICTED), FLAGS & MISPREDICTED), "1 if it was mispredicted") \
    X(cycles, INTEGER, 0, integer_if(CYCLES, CYCLES), \
      "since the branch before") \
    X(flags, INTEGER, 0, word(FLAGS), "all of perf's flag bits") \
    OWNER_COLUMNS(X) \
    X(is_open_call, INTEGER, 0, flag(sample_branches_are_calls(OWNER)), \
      "1 with --call-graph lbr, where the entries are the call chain and not the latest branches")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

const struct table sample_branch_table = {
    .name = "sample_branch",
    .description = "one row per entry of a sample's branch stack (LBR or BRBE)",
    TABLE_COLUMNS(columns),
    .source = &sample_source,
    .size = TABLE_LARGE,
    .id_repeats = true,
    .rows = WANT_BRANCH_STACKS,
};
