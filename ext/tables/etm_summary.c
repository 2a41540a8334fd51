#include "ext/tables/etm_common.h"
#include "ext/tables/summary.h"

#define ROW const struct step *row = &FLOW->steps[index]
// clang-format off
#define COLUMNS(X) \
    X(indirect, INTEGER, FOLDABLE, is_indirect(row->link_and_flags), \
      "1 if it ends in a branch whose target came from a register") \
    X(instructions, INTEGER, FOLDABLE | MEASURE, integer(range_instructions(FLOW, row)), \
      "measure: instructions executed") \
    X(branches, INTEGER, FOLDABLE | MEASURE, flag(step_kind(row) < KIND_EXCEPTION), \
      "measure: branches executed, taken or not") \
    X(taken_branches, INTEGER, FOLDABLE | MEASURE, flag(row->link_and_flags & RANGE_TAKEN), \
      "measure: those that were taken") \
    X(cycles, INTEGER, MEASURE, cycles_within(FLOW, row->position, row->position + range_instructions(FLOW, row) - 1), \
      "measure: the cycle counts that arrived")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column own_columns[] = {COLUMNS(DESCRIBE_COLUMN)
                                                ROW_COUNT_MEASURE(ranges, "measure: rows of etm_range")};

static bool complete(void) {
    static const char *const borrowed[] = {"last_pc", "kind", "taken", "isa", "buffer", "stack", NULL};
    static struct column columns[MAX_COLUMNS];
    return summary_complete(&(struct summary_plan){.table = &etm_summary_table,
                                                   .columns = columns,
                                                   .base = &etm_range_table,
                                                   .borrowed = borrowed,
                                                   .own = own_columns,
                                                   .own_count = COUNT_OF(own_columns)});
}

struct table etm_summary_table = {
    .name = "etm_summary",
    .description = "ETM ranges, added up for each combination of the dimensions that a query mentions",
    .complete = complete,
};
