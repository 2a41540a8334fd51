#include "decoder/base/reader.h"
#include "decoder/etm/a32.h"
#include "decoder/etm/a64.h"
#include "ext/tables/common.h"

enum { MAPPING, START, LENGTH };

// One instruction. It has no bytes where the code is not available.
struct listed {
    struct place place;
    enum isa isa;
    size_t available;
    uint8_t bytes[MAX_INSTRUCTION_SIZE];
};

static struct cell is_conditional(const struct listed *instruction) {
    struct waypoint waypoint;
    if (instruction->isa != ISA_A64 || !instruction->available)
        return NO_VALUE;
    return flag(a64_waypoint(load_u32(instruction->bytes), false, &waypoint) &&
                waypoint.flags & STEP_CONDITIONAL);
}

// Returns its size, or 0.
static size_t print(const struct listed *instruction, char line[DISASSEMBLY_SIZE]) {
    if (!instruction->available)
        return 0;
    uint64_t address = place_location(instruction->place).address;
    return disassemble(instruction->isa, instruction->bytes, instruction->available, address, line);
}

static bool write_disassembly(const struct listed *instruction, byte_vector *text) {
    char line[DISASSEMBLY_SIZE];
    return print(instruction, line) && bytes_append(text, line, strlen(line));
}

#define ROW const struct listed *row = LIST_ROW(struct listed)
// clang-format off
#define COLUMNS(X) \
    WHERE_COLUMNS(X, , row->place) \
    X(build_id, TEXT, 0, text(row->place.mapping->region.file->build_id_text), "the binary's, as recorded") \
    X(conditional, INTEGER, 0, is_conditional(row), \
      "1 for a conditional branch; NULL outside AArch64 code") \
    X(disassembly, TEXT, TRANSIENT, SCRATCH_TEXT(batch, write_disassembly(row, &batch->scratch)), \
      "as text, with ELF addresses as branch targets; needs LLVM")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {
    PARAMETER_COLUMN(in_mapping, INTEGER, "a mapping's id"),
    PARAMETER_COLUMN(start_pc, INTEGER, "the first run-time address; on 32-bit Arm, odd for Thumb code"),
    PARAMETER_COLUMN(instructions, INTEGER, "how many; if left out, the rest of the function"),
    TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static enum isa isa_of(struct place place) {
    struct location location = place_location(place);
    if (!location.binary)
        location.binary = place.mapping->region.file->binary;
    return isa_at(location);
}

static bool is_x86(enum isa isa) {
    return isa == ISA_X86 || isa == ISA_X86_64;
}

static struct listed read_instruction(struct place place, bool is_thumb) {
    struct listed instruction = {.place = place, .isa = is_thumb ? ISA_T32 : isa_of(place)};
    struct code_span span = code_span_at(place, MOMENT_FIRST);
    instruction.available = code_span_read(&span, place.pc, instruction.bytes, sizeof instruction.bytes);
    return instruction;
}

// 0 where that cannot be told. x86 needs LLVM for it.
static size_t size_of(const struct listed *instruction) {
    char line[DISASSEMBLY_SIZE];
    if (is_x86(instruction->isa))
        return print(instruction, line);
    return instruction->isa == ISA_T32 ? t32_size(instruction->bytes[1]) : 4;
}

// 0 without a symbol or a file.
static uint64_t rest_of_function(struct place start) {
    struct location location = place_location(start);
    const struct symbol *symbol = location_symbol(location);
    return symbol && code_span_at(start, MOMENT_FIRST).code ? symbol->end - location.address : 0;
}

static uint64_t size_of_constants_at(struct place place) {
    struct location location = place_location(place);
    return location.binary
               ? symbol_table_skip_data(&location.binary->symbols, location.address) - location.address
               : 0;
}

// at[0] counts instructions and at[1] bytes.
static bool add_instructions(struct list_batch *list, struct place start, bool is_thumb, struct cell length) {
    uint64_t limit = length.present ? UINT64_MAX : rest_of_function(start);
    size_t count = length.present ? (size_t)MAX(length.value, 0) : SIZE_MAX;
    while (list->at[0] < count && list->at[1] < limit && list->batch.count < ROWS_AT_A_TIME) {
        struct place place = place_in(start.mapping, start.pc + list->at[1]);
        if (!mapping_covers(start.mapping, place.pc))
            break;
        uint64_t skipped = length.present ? 0 : size_of_constants_at(place);
        if (skipped) {
            list->at[1] += MIN(skipped, limit - list->at[1]);
            continue;
        }
        struct listed instruction = read_instruction(place, is_thumb);
        if (!list_add(list, instruction))
            return false;
        list->at[0]++;
        size_t size = list->at[0] < count ? size_of(&instruction) : 0;
        list->at[1] = size ? list->at[1] + size : limit;
    }
    return !failed() && list->batch.count > 0;
}

static bool fill(struct list_batch *list) {
    const struct cell *parameters = list->request->parameters;
    if (!parameters[MAPPING].present || !parameters[START].present)
        return false;
    const struct mapping *mapping = trace_mapping(list->request->trace, parameters[MAPPING].value);
    if (!mapping)
        return false;
    struct place start = place_in(mapping, (uint64_t)parameters[START].value);
    bool is_thumb = start.pc & 1 && !is_x86(isa_of(start));
    start.pc -= is_thumb;
    return add_instructions(list, start, is_thumb, parameters[LENGTH]);
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table mapped_instruction_table = {
    .name = "mapped_instruction",
    .description = "consecutive instructions of a mapping, whether or not they ran",
    TABLE_COLUMNS(columns),
    .open = open,
    .size = TABLE_FUNCTION,
    .required_parameters = 1 << MAPPING | 1 << START,
};
