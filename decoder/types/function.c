// Loads a function's code, has it analysed, and keeps the answers.
#include "decoder/types/function.h"

#include "decoder/base/cancellation.h"
#include "decoder/symbols/code.h"

enum { MAX_INSTRUCTIONS = 65536, MAX_WORK = 30000000, INSTRUCTION_SIZE = 4 };

void function_free(struct function *function) {
    if (!function)
        return;
    vector_free(&function->ranges);
    vector_free(&function->steps);
    vector_free(&function->hints);
    vector_free(&function->frame_variables);
    vector_free(&function->blocks);
    vector_free(&function->order);
    free(function);
}

uint32_t function_step_from(const struct function *function, uint64_t address) {
    return (uint32_t)PARTITION_POINT(i, 0, function->steps.count, function->steps.items[i].address < address);
}

uint32_t function_step_at(const struct function *function, uint64_t address) {
    uint32_t step = function_step_from(function, address);
    return step < function->steps.count && function->steps.items[step].address == address ? step
                                                                                          : NO_INSTRUCTION;
}

bool function_spend(struct function *function, size_t work) {
    function->work += work;
    return function->work < MAX_WORK && !failed() && keep_going();
}

// False if the code is not available, or too long.
static bool load_range(struct function *function, const struct interval *range) {
    struct location start = {.binary = function->types->index->binary, .address = range->start};
    struct code_span span = code_span_of(start);
    uint64_t count = (range->end - range->start) / INSTRUCTION_SIZE;
    if (!span.code || count > MAX_INSTRUCTIONS - function->steps.count ||
        !vector_reserve(&function->steps, count))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t address = range->start + i * INSTRUCTION_SIZE;
        uint32_t opcode;
        if (code_span_read(&span, address, &opcode, sizeof opcode) != sizeof opcode)
            return false;
        function->steps.items[function->steps.count++] =
            (struct step){.address = address, .operation = operation_decode(address, opcode)};
    }
    return true;
}

static int compare_starts(const void *left, const void *right) {
    return COMPARE(((const struct interval *)left)->start, ((const struct interval *)right)->start);
}

// The first range that DWARF lists holds the entry; the others are cold parts.
static bool load_code(struct function *function) {
    if (!add_die_ranges(function->types->index, &function->die, 0, &function->ranges) ||
        !function->ranges.count)
        return false;
    uint64_t entry = function->ranges.items[0].start;
    vector_sort(&function->ranges, compare_starts);
    FOR_EACH (range, &function->ranges) {
        bool overlaps = range > function->ranges.items && range->start < range[-1].end;
        if (overlaps || !load_range(function, range))
            return false;
    }
    function->entry = function_step_at(function, entry);
    return function->entry != NO_INSTRUCTION;
}

static bool keep_block_fields(struct function *function, const struct basic_block *block) {
    struct state state = block->state;
    uint32_t index = block->first;
    do {
        const struct step *step = &function->steps.items[index];
        state_apply_hints(function, &state, index);
        const struct data_field *field =
            step->operation.kind == DO_ACCESS ? state_field(function, &state, index) : NULL;
        if (failed() || (field && !map_put(&function->types->field_by_instruction, step->address, field)))
            return false;
        state_execute(function, &state, index++);
    } while (index < function->steps.count && !function->steps.items[index].block);
    return true;
}

bool function_analyse(struct types *types, Dwarf_Die *die) {
    function_free(types->function);
    struct function *function = types->function = NEW(struct function);
    if (!function)
        return false;
    function->types = types;
    function->die = *die;
    if (load_code(function) && function_read_variables(function) && function_follow_flow(function))
        FOR_EACH (block, &function->blocks)
            if (block->is_reached && !keep_block_fields(function, block))
                break;
    function_free(function);
    types->function = NULL;
    return !failed();
}
