// What is known of a register's value: a base, plus an offset, plus some whole number of strides.
#pragma once

#include "decoder/types/type.h"

enum value_base {
    BASE_UNREACHED, // no path gives it a value
    BASE_NONE,      // a number; with a stride of 1, anything at all
    BASE_IMAGE,     // the offset is an address in the binary
    BASE_STACK,     // the stack pointer at the function's entry
    BASE_OBJECT,    // an object of the type
};

// In a loop, the offset is that of the first trip.
struct value {
    enum value_base base;
    // Numbers with the same index count the same strides, so x + 2 * x has a stride of 3. 0 is no index.
    uint32_t index;
    struct type *type;
    int64_t offset, stride;
};

static inline struct value value_constant(int64_t number) {
    return (struct value){.base = BASE_NONE, .offset = number};
}

static inline struct value value_unknown(void) {
    return (struct value){.base = BASE_NONE, .stride = 1};
}

static inline bool value_is_constant(struct value value) {
    return value.base == BASE_NONE && value.stride == 0;
}

static inline bool value_is_in_aggregate(struct value value) {
    return value.base == BASE_OBJECT &&
           (value.type->kind == TYPE_AGGREGATE || value.type->kind == TYPE_ARRAY);
}

static inline bool values_are_equal(const struct value *a, const struct value *b) {
    return a->base == b->base && a->index == b->index && a->type == b->type && a->offset == b->offset &&
           a->stride == b->stride;
}

// What a register holds if it holds a value of the type, which may be NULL.
struct value value_of_type(struct types *types, struct type *type);
struct value value_add(struct value a, struct value b);
struct value value_scale(struct value value, int64_t factor);
// What is true of both. `later` comes by a loop's back edge if `is_next_trip`.
struct value value_merge(struct types *types, struct value earlier, struct value later, bool is_next_trip);
// Whether `inner`, which is also in an object, follows from `outer`.
bool value_implies(struct types *types, struct value outer, struct value inner);
