#include "ext/tables/sample_common.h"

#define REGISTERS sample_registers(SAMPLES, OWNER, row->register_set)

#define ROW PART_ROW
// clang-format off
#define COLUMNS(X) \
    SAMPLE_ID_COLUMN(X) \
    X(kind, TEXT, 0, text(row->register_set == REGISTERS_USER ? "user" : "interrupt"), "user or interrupt") \
    X(name, TEXT, 0, text(register_name(batch->stream->input->recording->machine, REGISTERS, row->index)), \
      "as the process's architecture calls it; NULL if the file does not say which that is") \
    X(number, INTEGER, 0, integer(row->index), "its bit in perf's register mask") \
    X(value, INTEGER, VARIED, word(row->value), "its content") \
    X(abi, INTEGER, 0, integer(REGISTERS.abi == ABI_32 ? 32 : 64), "32 or 64")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

const struct table sample_register_table = {
    .name = "sample_register",
    .description = "one row per register that a sample recorded",
    TABLE_COLUMNS(columns),
    .source = &sample_source,
    .size = TABLE_LARGE,
    .id_repeats = true,
    .rows = WANT_REGISTERS,
};
