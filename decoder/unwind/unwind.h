// Finds a thread's callers from its registers and a copy of its stack, for any architecture on any host.
#pragma once

#include "decoder/resolve/resolver.h"
#include "decoder/unwind/thread_state.h"

// Whose addresses the stack holds, and when.
struct unwind_context {
    const struct who *who;
    int64_t moment;
    struct mapping_cache *mappings;
};

// Appends the frames, starting with the interrupted one, and says why there are no more. Uses up `state`.
bool unwind(const struct unwind_context *context, struct thread_state *state, frame_vector *frames,
            enum chain_end *end);

// Whether an arm64 function that was interrupted at `pc` has its return address only in the link register.
bool returns_by_link_register(const struct unwind_context *context, uint64_t pc);
// An arm64 return address without its authentication code, if it has one.
uint64_t without_signature(const struct unwind_context *context, uint64_t address);
