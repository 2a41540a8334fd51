// Call stacks, interned: equal stacks are one object, so a pointer compares, hashes and groups them. Any
// thread may add to a set of them.
#pragma once

#include "decoder/base/vector.h"

enum code_kind { CODE_USER, CODE_KERNEL, CODE_JIT, CODE_INLINED, CODE_INTERPRETED, CODE_RUNTIME };

// One function of a stack, as a decoder finds it.
struct stack_frame {
    const char *name;
    const char *binary; // its recorded path, which must outlive the set; or NULL
    enum code_kind kind;
};

// A function on a stack, and through `caller` the whole stack down to it.
struct call_stack {
    const struct call_stack *caller; // NULL at the root
    const char *name;                // the set's own copy, with ':' for any ';'
    const char *binary;
    size_t text_length; // of all the names, joined
    uint32_t depth;     // 0 at the root
    uint32_t name_length;
    enum code_kind kind;
};

// `memory_limit` is in bytes; past it, adding a stack fails.
struct call_stacks *call_stacks_new(size_t memory_limit);
void call_stacks_free(struct call_stacks *stacks);

// The name is `name_length` bytes, which need not end in a NUL nor outlive the call. NULL on failure.
const struct call_stack *call_stack_push(struct call_stacks *stacks, const struct call_stack *caller,
                                         struct stack_frame frame, size_t name_length);

// Spares one thread the lock and the hashing for pushes that it has made before. A zeroed cache is empty.
struct call_stack_cache {
    struct cached_push {
        const char *name;
        const struct call_stack *stack;
    } pushes[1 << 12];
};

// For a name that stays at its address for as long as the cache lives.
static inline const struct call_stack *call_stack_push_cached(struct call_stacks *stacks,
                                                              struct call_stack_cache *cache,
                                                              const struct call_stack *caller,
                                                              struct stack_frame frame) {
    uint64_t hash = ((uintptr_t)caller * 31 + (uintptr_t)frame.name) * 0x9e3779b97f4a7c15;
    struct cached_push *cached = &cache->pushes[(hash >> 40) % COUNT_OF(cache->pushes)];
    const struct call_stack *known = cached->name == frame.name ? cached->stack : NULL;
    if (known && known->caller == caller && known->binary == frame.binary && known->kind == frame.kind)
        return known;
    cached->name = frame.name;
    cached->stack = call_stack_push(stacks, caller, frame, strlen(frame.name));
    return cached->stack;
}

// Appends the names, outermost first, joined by semicolons, and a NUL that is not counted.
bool call_stack_format(const struct call_stack *stack, byte_vector *text);
// Likewise, into `text`, which has room for it and holds the text of `before` already, unless that is NULL.
void call_stack_write_over(const struct call_stack *stack, const struct call_stack *before, char *text);
