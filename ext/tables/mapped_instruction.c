#include "decoder/base/reader.h"
#include "decoder/etm/a32.h"
#include "decoder/etm/a64.h"
#include "ext/tables/common.h"

#include <elf.h>

enum { MAPPING, START, LENGTH };

// Zero where the code is not available.
static uint32_t code_at(struct location location) {
    uint8_t bytes[4] = {0};
    if (location.binary) {
        struct code_span span = code_span_of(location);
        code_span_read(&span, location.address, bytes, sizeof bytes);
    }
    return load_u32(bytes);
}

static bool is_a64(struct location location) {
    return location.binary && location.binary->image.file &&
           location.binary->image.summary.machine == EM_AARCH64;
}

static struct cell is_conditional(struct location location) {
    struct waypoint waypoint;
    return WHEN(is_a64(location),
                flag(a64_waypoint(code_at(location), false, &waypoint) && waypoint.flags & STEP_CONDITIONAL));
}

static bool write_disassembly(struct location location, byte_vector *text) {
    char line[DISASSEMBLY_SIZE];
    return location.binary && disassemble_location(location, line) && bytes_append(text, line, strlen(line));
}

#define ROW struct place row = *LIST_ROW(struct place)
// clang-format off
#define COLUMNS(X) \
    WHERE_COLUMNS(X, , row) \
    X(build_id, TEXT, 0, text(row.mapping->region.file->build_id_text), "the binary's, as recorded") \
    X(conditional, INTEGER, 0, is_conditional(place_location(row)), \
      "1 for a conditional branch; NULL outside AArch64 binaries") \
    X(disassembly, TEXT, TRANSIENT, SCRATCH_TEXT(batch, write_disassembly(place_location(row), &batch->scratch)), \
      "as text, with ELF addresses as branch targets; needs LLVM")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {
    PARAMETER_COLUMN(in_mapping, INTEGER, "a mapping's id"),
    PARAMETER_COLUMN(start_pc, INTEGER, "the first run-time address; odd for Thumb code"),
    PARAMETER_COLUMN(instructions, INTEGER, "how many; if left out, the rest of an AArch64 function"),
    TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static size_t length_of(struct place start, struct cell length) {
    if (length.present)
        return (size_t)MAX(length.value, 0);
    struct location location = place_location(start);
    const struct symbol *symbol = is_a64(location) ? location_symbol(location) : NULL;
    return symbol ? (symbol->end - location.address) / 4 : 0;
}

// at[0] counts instructions and at[1] their bytes.
static bool fill(struct list_batch *list) {
    const struct cell *parameters = list->request->parameters;
    bool is_given = parameters[MAPPING].present && parameters[START].present,
         is_thumb = parameters[START].value & 1;
    struct place start = {is_given ? trace_mapping(list->request->trace, parameters[MAPPING].value) : NULL,
                          (uint64_t)parameters[START].value - is_thumb, true};
    size_t length = start.mapping ? length_of(start, parameters[LENGTH]) : 0;
    for (; list->at[0] < length && list->batch.count < ROWS_AT_A_TIME; list->at[0]++) {
        struct place place = {start.mapping, start.pc + list->at[1], true};
        if (!mapping_covers(start.mapping, place.pc))
            break;
        if (!list_add(list, place))
            return false;
        list->at[1] += is_thumb ? t32_size((uint8_t)(code_at(place_location(place)) >> 8)) : 4;
    }
    return list->batch.count > 0;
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
