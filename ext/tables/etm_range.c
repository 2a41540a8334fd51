#include "ext/tables/etm_common.h"

#define ROW const struct step *row = &FLOW->steps[index]
// clang-format off
#define COLUMNS(X) \
    ETM_COLUMNS(X, &step_link(FLOW, row)->from->who, row->position) \
    WHERE_COLUMNS(X, , view_place(step_link(FLOW, row)->from, row->from)) \
    X(last_pc, INTEGER, FOLDABLE, word(step_link(FLOW, row)->to->high | row->to), \
      "the last instruction's address") \
    X(instructions, INTEGER, FOLDABLE, integer(range_instructions(FLOW, row)), "how many it has") \
    X(taken, INTEGER, FOLDABLE, flag(row->link_and_flags & RANGE_TAKEN), \
      "1 if it ends in a branch that was taken") \
    X(kind, TEXT, FOLDABLE, text(step_kind_name(step_kind(row))), \
      "the branch that it ends in; NULL for a barrier or an exception") \
    X(isa, TEXT, FOLDABLE, text(isa_name(range_isa(row))), "a64, a32 or t32") \
    X(cycles, INTEGER, 0, cycles_within(FLOW, row->position, row->position + range_instructions(FLOW, row) - 1), \
      "the cycle count that arrived with it, if any") \
    ETM_LAST_COLUMNS(X, row->position) \
    X(stack, STACK, FOLDABLE | NEEDS_STACKS | HIDDEN, stack_cell(flow_stack(FLOW, index)), \
      "the thread's call stack while it ran, as in etm_call")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TIMED_PARAMETERS, COLUMNS(DESCRIBE_COLUMN)};

const struct table etm_range_table = {
    .name = "etm_range",
    .description = "one row per run of instructions up to a branch, taken or not",
    TABLE_COLUMNS(columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .rows = WANT_RANGES,
    .fold = flow_fold,
    .prepare = etm_prepare_stacks,
};
