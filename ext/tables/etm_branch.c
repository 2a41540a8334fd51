#include "ext/tables/etm_common.h"

static struct cell timestamp_of(const struct flow *flow, uint32_t position) {
    int64_t counter;
    return WHEN(flow_timestamp(flow, position, &counter), integer(counter));
}

#define ROW const struct step *row = &FLOW->steps[index]
// clang-format off
#define COLUMNS(X) \
    ETM_COLUMNS(X, &step_link(FLOW, row)->from->who, row->position) \
    WHERE_COLUMNS(X, from_, branch_from(FLOW, row)) \
    WHERE_COLUMNS(X, to_, branch_to(FLOW, row)) \
    X(kind, TEXT, FOLDABLE, text(step_kind_name(step_kind(row))), \
      "jump, conditional, call, return, exception, exception_return or gap") \
    X(indirect, INTEGER, FOLDABLE, is_indirect(row->link_and_flags), \
      "1 if the target came from a register") \
    X(exception, TEXT, FOLDABLE, WHEN(step_kind(row) == KIND_EXCEPTION, text(exception_name(FLOW->unit, step_link(FLOW, row)->detail))), \
      "which exception, such as call, irq or data_fault") \
    X(reason, TEXT, FOLDABLE, WHEN(step_kind(row) == KIND_GAP, text(gap_reason_name(step_link(FLOW, row)->detail))), \
      "why there is a gap; a diagnostic's kind") \
    X(instructions, INTEGER, 0, integer(branch_instructions(FLOW, row)), \
      "executed since the row before, this branch included") \
    X(cycles, INTEGER, 0, cycles_within(FLOW, branch_start(FLOW, row), row->position), \
      "counted since the row before; NULL if no count arrived") \
    X(timestamp, INTEGER, VARIED, timestamp_of(FLOW, row->position), \
      "the raw timestamp, if one came right after this row") \
    ETM_LAST_COLUMNS(X, row->position) \
    X(stack, STACK, FOLDABLE | NEEDS_STACKS | HIDDEN, stack_cell(flow_stack(FLOW, index)), \
      "the thread's call stack up to the branch, as in etm_call")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TIMED_PARAMETERS, COLUMNS(DESCRIBE_COLUMN)};

const struct table etm_branch_table = {
    .name = "etm_branch",
    .description = "one row per taken branch, exception or gap",
    TABLE_COLUMNS(columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .fold = flow_fold,
    .prepare = etm_prepare_stacks,
};
