#include "decoder/base/reader.h"
#include "decoder/etm/disassembly.h"
#include "ext/tables/etm_common.h"

// A 32-bit Thumb opcode is written with its first half on top.
static struct cell opcode_of(const struct flow *flow, struct instruction instruction) {
    uint8_t bytes[4] = {0};
    size_t size = instruction_bytes(flow, instruction, bytes);
    uint32_t opcode = load_u32(bytes);
    if (range_isa(instruction.range) == ISA_T32)
        opcode = size == 2 ? opcode & 0xffff : opcode << 16 | opcode >> 16;
    return integer_if(size, opcode);
}

#define ROW struct instruction row = flow_instruction(FLOW, index)
// clang-format off
#define COLUMNS(X) \
    ETM_COLUMNS(X, &step_link(FLOW, row.range)->from->who, row.position) \
    WHERE_COLUMNS(X, , row.place) \
    X(opcode, INTEGER, FOLDABLE, opcode_of(FLOW, row), "the instruction's encoding") \
    X(disassembly, TEXT, FOLDABLE, text(instruction_text(FLOW, row)), \
      "as text, with run-time branch targets; needs LLVM") \
    X(isa, TEXT, FOLDABLE, text(isa_name(range_isa(row.range))), "a64, a32 or t32") \
    ETM_LAST_COLUMNS(X, row.position)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TIMED_PARAMETERS, COLUMNS(DESCRIBE_COLUMN)};

const struct table etm_instruction_table = {
    .name = "etm_instruction",
    .description = "one row per executed instruction",
    TABLE_COLUMNS(columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .rows = WANT_INSTRUCTIONS,
    .fold = flow_fold_instructions,
};
