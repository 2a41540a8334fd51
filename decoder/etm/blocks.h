// Basic blocks, linked to their successors. They belong to the file, so all mappings, processes and threads
// share them, and following a link takes no lock.
#pragma once

#include "decoder/etm/waypoint.h"

enum { BLOCKS_PER_PAGE = 1024 };

// Instructions up to the first waypoint.
struct basic_block {
    _Atomic(struct basic_block *) next[2]; // after an N atom and an E atom, once the follower has been there
    uint64_t offset;                       // in the file
    int32_t displacement;
    uint8_t halfwords, instructions;
    uint8_t flags;
    bool has_end : 1; // false if it stops at its greatest size or the end of the file
    bool last_is_short : 1, switches_isa : 1;
};

// The blocks that start at consecutive instruction addresses.
struct block_page {
    _Atomic(struct basic_block *) blocks[BLOCKS_PER_PAGE];
};

// The blocks of one file, as one kind of trace unit sees them in one instruction set.
struct block_cache {
    struct code *code;
    enum isa isa;
    bool waits_count;
    size_t applied_pokes;
    unsigned alignment_bits;
    _Atomic(struct block_page *) *pages;
    struct arena arena, page_arena; // apart, so that the blocks lie close together
    atomic_bool is_large;           // more than a core keeps in its cache
    struct block_cache *next;
};

// NULL if the view has no code, and on failure.
struct block_cache *block_cache_for(struct code_view *view, const struct trace_unit *unit, enum isa isa);
struct basic_block *block_build(struct block_cache *cache, const struct code_view *view, uint64_t address);

static inline unsigned block_size(const struct basic_block *block) {
    return 2U * block->halfwords;
}

// Of its last instruction from its start.
static inline unsigned block_last_offset(const struct basic_block *block) {
    return block_size(block) - (block->last_is_short ? 2 : 4);
}

// Where the direct branch goes that ends the block and lies at `last`.
static inline uint64_t block_target(const struct basic_block *block, enum isa isa, uint64_t last) {
    uint64_t target = last + (uint64_t)(int64_t)block->displacement;
    if (isa == ISA_T32 && block->switches_isa)
        target &= ~(uint64_t)3;
    return isa == ISA_A64 ? target : (uint32_t)target;
}

// Some trace units mark a branch to the next instruction as not taken. And a range of a few T32 instructions
// can be the rest of an IT block that an exception interrupted.
static inline bool block_can_fall_through(const struct basic_block *block, enum isa isa,
                                          uint32_t range_count) {
    enum { LONGEST_IT_BLOCK = 4 };
    return block->flags & STEP_CONDITIONAL || block->flags == KIND_NONE || block->displacement == 4 ||
           (isa == ISA_T32 && range_count <= LONGEST_IT_BLOCK);
}

// The place in the table for the block at that offset in the file, if there is one yet.
static inline _Atomic(struct basic_block *) *block_slot(const struct block_cache *cache, uint64_t offset) {
    uint64_t index = offset >> cache->alignment_bits;
    struct block_page *page =
        atomic_load_explicit(&cache->pages[index / BLOCKS_PER_PAGE], memory_order_acquire);
    return page ? &page->blocks[index % BLOCKS_PER_PAGE] : NULL;
}

// `address` must be in the view. NULL if there is no code there, or on failure.
static inline struct basic_block *block_at(struct block_cache *cache, const struct code_view *view,
                                           uint64_t address) {
    uint64_t offset = address - view->span.bias;
    _Atomic(struct basic_block *) *slot = block_slot(cache, offset);
    struct basic_block *block = slot ? atomic_load_explicit(slot, memory_order_acquire) : NULL;
    return block && block->offset == offset ? block : block_build(cache, view, address);
}
