// Basic blocks of A64 code, linked to their successors. They belong to the file, so all mappings, processes
// and threads share them, and following a link takes no lock.
#pragma once

#include "decoder/etm/a64.h"

enum { MAX_BLOCK_SIZE = 4096, BLOCKS_PER_PAGE = 1024 };

struct block {
    _Atomic(struct block *) next[2]; // after an N atom and an E atom, once the follower has been there
    uint64_t offset;                 // in the file
    int32_t displacement;
    uint16_t size;
    uint8_t flags;
    bool has_end; // false if it stops at MAX_BLOCK_SIZE or the end of the file
};

struct block_page {
    _Atomic(struct block *) blocks[BLOCKS_PER_PAGE];
};

struct block_cache {
    struct code *code;
    bool waits_count;
    size_t applied_pokes;
    _Atomic(struct block_page *) *pages;
    struct arena arena;
    atomic_bool is_large; // more than a core keeps in its cache
    struct block_cache *next;
};

struct block_cache *block_cache_for(const struct code_span *span, const struct trace_unit *unit);
struct block *block_build(const struct site *site, uint64_t address);

// The place in the site's table for the block at `address`, if there is one yet.
static inline _Atomic(struct block *) *block_slot(const struct site *site, uint64_t address) {
    uint64_t offset = address - site->span.bias;
    struct block_page *page =
        atomic_load_explicit(&site->blocks->pages[offset / 4 / BLOCKS_PER_PAGE], memory_order_acquire);
    return page ? &page->blocks[offset / 4 % BLOCKS_PER_PAGE] : NULL;
}

// `address` must be in the site's span. NULL if there is no code there, or on failure.
static inline struct block *block_at(const struct site *site, uint64_t address) {
    _Atomic(struct block *) *slot = block_slot(site, address);
    struct block *block = slot ? atomic_load_explicit(slot, memory_order_acquire) : NULL;
    return block && block->offset == address - site->span.bias ? block : block_build(site, address);
}
