// The state that the follower's general path (follower.c) and its fast path (follow_links.c) share.
#pragma once

#include "decoder/etm/a32.h"
#include "decoder/etm/blocks.h"
#include "decoder/etm/builder.h"

enum { RETURN_STACK_DEPTH = 16, BYTES_PER_POLL = 512 };

// A copy of the trace unit's. Bit 0 of an address is set for T32.
struct return_stack {
    uint64_t addresses[RETURN_STACK_DEPTH];
    unsigned top, count;
};

// Where execution is, and where in the packets.
struct follower {
    struct builder *builder;
    const struct packet *packet, *end;
    size_t next_poll; // an offset
    uint64_t atoms;   // of the packet in hand, still to be followed
    unsigned atom_count;

    uint64_t pc;
    bool has_pc, has_context, is_64_bit, is_thumb;
    bool has_resume_pc; // the pc is where an exception was taken, whose handler may not be traced
    // The block at `pc`, if the fast path may take it: it has an end and lies wholly within `view`.
    struct basic_block *block;
    struct code_view *view;

    bool uses_return_stack, return_is_pending;
    struct return_stack returns;

    bool is_trial;
    const struct packet *undecided_until; // trials up to here have failed to settle an ambiguity
};

static inline enum isa follower_isa(const struct follower *follower) {
    if (follower->is_64_bit)
        return ISA_A64;
    return follower->is_thumb ? ISA_T32 : ISA_A32;
}

static inline void push_return(struct return_stack *returns, uint64_t address) {
    returns->addresses[++returns->top % RETURN_STACK_DEPTH] = address;
    returns->count = MIN(returns->count + 1, RETURN_STACK_DEPTH);
}

// Takes atoms, and the addresses between them, for as long as they lead to known blocks of the same view. It
// may move on to later packets, and leaves the atoms that it could not take.
void follow_links(struct follower *follower);
void prefetch_blocks(const struct follower *follower);
