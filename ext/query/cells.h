// Ways to make a column's value.
#pragma once

#include "decoder/base/cell.h"
#include "decoder/stack/call_stack.h"

#define NO_VALUE ((struct cell){0, false})

static inline struct cell integer_if(bool present, int64_t value) {
    return (struct cell){present ? value : 0, present};
}

static inline struct cell integer(int64_t value) {
    return (struct cell){value, true};
}

// Keeps the bit pattern.
static inline struct cell word(uint64_t value) {
    return (struct cell){(int64_t)value, true};
}

// Negative stands for not known.
static inline struct cell known(int64_t value) {
    return integer_if(value >= 0, value);
}

static inline struct cell text(const char *value) {
    return (struct cell){(intptr_t)value, value != NULL};
}

static inline struct cell stack_cell(const struct call_stack *stack) {
    return (struct cell){(intptr_t)stack, stack != NULL};
}

// Text by its address.
static inline bool cells_are_equal(struct cell a, struct cell b) {
    return a.present == b.present && (!a.present || a.value == b.value);
}

static inline const struct call_stack *cell_stack(struct cell cell) {
    return (const struct call_stack *)cell.value;
}

static inline const char *cell_text(struct cell cell) {
    return (const char *)cell.value;
}

// Evaluates `value` only if `condition` holds.
#define WHEN(condition, value) ((condition) ? (value) : NO_VALUE)

// For TRANSIENT values: `written` fills the batch's scratch, and is false for NULL.
#define SCRATCH_TEXT(batch, written)                                                                         \
    ((batch)->scratch.count = 0,                                                                             \
     WHEN((written) && bytes_append(&(batch)->scratch, "", 1), text((char *)(batch)->scratch.items)))
#define SCRATCH_BLOB(batch, bytes, size)                                                                     \
    ((batch)->scratch.count = 0,                                                                             \
     WHEN(bytes_append(&(batch)->scratch, bytes, size), integer((intptr_t) & (batch)->scratch)))
