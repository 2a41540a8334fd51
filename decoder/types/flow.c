// Carries what is known along every path through a function, until nothing changes.
//
// Jump tables are not read. Instead, code that no direct branch reaches gets what all indirect jumps agree
// on.
#include "decoder/types/function.h"

static bool merge_value(struct types *types, struct value *kept, const struct value *arriving,
                        bool is_next_trip) {
    if (values_are_equal(kept, arriving))
        return false;
    struct value merged = value_merge(types, *kept, *arriving, is_next_trip);
    bool changes = !values_are_equal(kept, &merged);
    *kept = merged;
    return changes;
}

static const struct spill *spill_at(const struct state *state, int64_t offset) {
    for (size_t i = 0; i < state->spill_count; i++)
        if (state->spills[i].offset == offset)
            return &state->spills[i];
    return NULL;
}

// Returns whether `kept` changed.
static bool merge_state(struct types *types, struct state *kept, const struct state *arriving,
                        bool is_next_trip) {
    bool changes = false;
    for (size_t number = 0; number < REGISTER_COUNT; number++)
        changes |= merge_value(types, &kept->registers[number], &arriving->registers[number], is_next_trip);
    for (size_t i = kept->spill_count; i-- > 0;) {
        const struct spill *other = spill_at(arriving, kept->spills[i].offset);
        if (other) {
            changes |= merge_value(types, &kept->spills[i].value, &other->value, is_next_trip);
        } else {
            kept->spills[i] = kept->spills[--kept->spill_count];
            changes = true;
        }
    }
    return changes;
}

static void enter(struct function *function, struct basic_block *block, const struct state *state,
                  bool is_next_trip) {
    function->work += REGISTER_COUNT;
    if (block->is_reached) {
        block->is_stale |= merge_state(function->types, &block->state, state, is_next_trip);
        return;
    }
    block->state = *state;
    block->is_reached = block->is_stale = true;
}

// An indirect jump after the frame has gone is a tail call.
static void note_indirect_jump(struct function *function, const struct state *state) {
    struct value stack = state->registers[STACK_POINTER];
    if (stack.base == BASE_STACK && stack.offset == 0 && function->lowest_stack_offset < 0)
        return;
    if (function->has_switch)
        merge_state(function->types, &function->at_switch, state, false);
    else
        function->at_switch = *state;
    function->has_switch = true;
}

static void run_block(struct function *function, struct basic_block *block) {
    struct state state = block->state;
    block->is_stale = false;
    uint32_t index = block->first;
    for (;; index++) {
        state_apply_hints(function, &state, index);
        state_execute(function, &state, index);
        struct value stack = state.registers[STACK_POINTER];
        if (stack.base == BASE_STACK && stack.stride == 0)
            function->lowest_stack_offset = MIN(function->lowest_stack_offset, stack.offset);
        if (index + 1 == function->steps.count || function->steps.items[index + 1].block)
            break;
    }
    function->work += 4 * (size_t)(index - block->first);
    if (function->steps.items[index].operation.kind == DO_BRANCH_INDIRECT)
        note_indirect_jump(function, &state);
    for (size_t edge = 0; edge < EDGE_COUNT; edge++)
        if (block->successors[edge])
            enter(function, block->successors[edge], &state, block->is_back_edge[edge]);
}

static struct state unknown_state(void) {
    struct state state = {0};
    for (size_t number = 0; number < REGISTER_COUNT; number++)
        state.registers[number] = number == ZERO_REGISTER ? value_constant(0) : value_unknown();
    return state;
}

// Returns whether there was any.
static bool run_stale_blocks(struct function *function) {
    bool has_run = false;
    for (size_t i = function->order.count; i-- > 0;) {
        struct basic_block *block = function->order.items[i];
        if (!block->is_stale || !function_spend(function, 1))
            continue;
        run_block(function, block);
        has_run = true;
    }
    return has_run;
}

// Without an indirect jump, these are the landing pads of exceptions, of which nothing is known.
static void enter_switch_cases(struct function *function) {
    struct state state = function->has_switch ? function->at_switch : unknown_state();
    FOR_EACH (block, &function->blocks)
        if (block->is_switch_case)
            enter(function, block, &state, false);
}

// First come the blocks that no branch names, and then, one at a time, loops that start a case.
static bool choose_switch_cases(struct function *function) {
    struct basic_block *first_loop = NULL;
    bool has_chosen = false;
    FOR_EACH (block, &function->blocks) {
        if (block->is_reached ||
            (!block->has_direct_entry && function->steps.items[block->first].operation.is_padding))
            continue;
        first_loop = first_loop ? first_loop : block;
        block->is_switch_case = !block->has_direct_entry;
        has_chosen |= block->is_switch_case;
    }
    if (!has_chosen && first_loop)
        first_loop->is_switch_case = true;
    return first_loop != NULL;
}

static bool follow_from_entry(struct function *function) {
    FOR_EACH (block, &function->blocks)
        block->is_reached = block->is_stale = block->is_switch_case = false;
    function->has_switch = false;
    struct state state = unknown_state();
    state.registers[STACK_POINTER] = (struct value){.base = BASE_STACK};
    enter(function, &function->blocks.items[function->steps.items[function->entry].block - 1], &state, false);
    do {
        do
            enter_switch_cases(function);
        while (run_stale_blocks(function));
    } while (function_spend(function, function->blocks.count) && choose_switch_cases(function));
    return function_spend(function, 0);
}

static bool has_variables_above_stack_pointer(const struct function *function) {
    FOR_EACH (variable, &function->frame_variables)
        if (variable->is_home &&
            (variable->base == FRAME_BASE ? function->frame_base : variable->base) == STACK_POINTER)
            return true;
    return false;
}

// Where variables are placed from the stack pointer, a first pass finds how low that goes.
bool function_follow_flow(struct function *function) {
    if (!function_find_blocks(function))
        return false;
    if (has_variables_above_stack_pointer(function) && !follow_from_entry(function))
        return false;
    return follow_from_entry(function);
}
