// What is known of a thread in one frame: some registers, and the copy of its stack.
#pragma once

#include "decoder/base/reader.h"
#include "decoder/unwind/rule.h"

// The innermost frame's is made from a sample.
struct thread_state {
    enum architecture architecture;
    uint64_t pc;
    uint64_t values[SLOT_COUNT];
    uint64_t known; // a bit for each value
    const uint8_t *stack;
    uint64_t stack_start, stack_size;
};

enum evaluation { EVALUATED, NOT_KNOWN, BELOW_DUMP, BEYOND_DUMP };

static inline void state_set(struct thread_state *state, unsigned slot, uint64_t value) {
    state->values[slot] = value;
    state->known |= (uint64_t)1 << slot;
}

static inline bool state_knows(const struct thread_state *state, unsigned slot) {
    return state->known >> slot & 1;
}

// Arithmetic wraps around as the thread's does.
static inline uint64_t state_word(const struct thread_state *state, uint64_t value) {
    return machine_models[state->architecture].word_size == 4 ? (uint32_t)value : value;
}

static inline enum evaluation state_load(const struct thread_state *state, uint64_t address,
                                         uint64_t *value) {
    uint64_t size = machine_models[state->architecture].word_size, offset = address - state->stack_start;
    if (address < state->stack_start)
        return BELOW_DUMP;
    if (offset > state->stack_size || state->stack_size - offset < size)
        return BEYOND_DUMP;
    *value = size == 4 ? load_u32(state->stack + offset) : load_u64(state->stack + offset);
    return EVALUATED;
}

// expression.c
enum evaluation evaluate_expression(const struct thread_state *state, const Dwarf_Op *operations,
                                    size_t count, uint64_t *value);
