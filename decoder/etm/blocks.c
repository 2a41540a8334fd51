#include "decoder/etm/blocks.h"

#include "decoder/etm/a32.h"
#include "decoder/etm/registers.h"

enum { MAX_BLOCK_SIZE = 2 * UINT8_MAX - 2, USUAL_BLOCK_SIZE = 64 };

static void free_caches(void *first) {
    struct block_cache *cache = first;
    while (cache) {
        struct block_cache *next = cache->next;
        arena_free(&cache->arena);
        arena_free(&cache->page_arena);
        free(cache->pages);
        free(cache);
        cache = next;
    }
}

static struct block_cache *find_or_add_cache(struct code *code, const struct block_cache *wanted) {
    for (struct block_cache *cache = code->caches; cache; cache = cache->next)
        if (cache->isa == wanted->isa && cache->waits_count == wanted->waits_count &&
            cache->applied_pokes == wanted->applied_pokes)
            return cache;
    struct block_cache *cache = NEW(struct block_cache);
    if (!cache)
        return NULL;
    *cache = *wanted;
    cache->pages =
        allocate((code->file->size >> cache->alignment_bits) / BLOCKS_PER_PAGE + 1, sizeof *cache->pages);
    if (!cache->pages) {
        free(cache);
        return NULL;
    }
    cache->next = code->caches;
    code->caches = cache;
    code->free_caches = free_caches;
    return cache;
}

struct block_cache *block_cache_for(struct code_view *view, const struct trace_unit *unit, enum isa isa) {
    struct code *code = view->span.code;
    if (view->blocks[isa] || !code)
        return view->blocks[isa];
    struct block_cache wanted = {.code = code,
                                 .isa = isa,
                                 .waits_count = unit_gives_waits_an_atom(unit),
                                 .applied_pokes = view->span.applied_pokes,
                                 .alignment_bits = isa == ISA_T32 ? 1 : 2};
    pthread_mutex_lock(&code->lock);
    view->blocks[isa] = find_or_add_cache(code, &wanted);
    pthread_mutex_unlock(&code->lock);
    return view->blocks[isa];
}

static bool is_waypoint(const struct block_cache *cache, const uint8_t *bytes, struct waypoint *waypoint) {
    uint32_t opcode = load_u32(bytes);
    switch (cache->isa) {
    case ISA_A64: return a64_waypoint(opcode, cache->waits_count, waypoint);
    case ISA_A32: return a32_waypoint(opcode, cache->waits_count, waypoint);
    default: return t32_waypoint(opcode << 16 | opcode >> 16, cache->waits_count, waypoint);
    }
}

// `bytes` must have two more after `size`.
static struct basic_block scan_bytes(const struct block_cache *cache, const uint8_t *bytes, size_t size) {
    struct basic_block block = {.flags = KIND_NONE};
    unsigned conditional_count = 0; // instructions still to come in an IT block
    for (size_t at = 0; at + 2 <= size && !block.has_end; at = block_size(&block)) {
        unsigned length = cache->isa == ISA_T32 ? t32_size(bytes[at + 1]) : 4;
        if (at + length > size)
            break;
        block.halfwords = (uint8_t)((at + length) / 2);
        block.instructions++;
        block.last_is_short = length == 2;
        struct waypoint waypoint;
        if (is_waypoint(cache, bytes + at, &waypoint)) {
            block.has_end = true;
            block.flags = conditional_count ? flags_with_condition(waypoint.flags) : waypoint.flags;
            block.displacement = waypoint.displacement;
            block.switches_isa = waypoint.switches_isa;
        } else if (conditional_count) {
            conditional_count--;
        } else if (cache->isa == ISA_T32) {
            conditional_count = t32_it_length((uint16_t)load_u32(bytes + at));
        }
    }
    return block;
}

// Reads on past the mapping's end, since other mappings of the file may be longer.
static struct basic_block scan(const struct block_cache *cache, const struct code_view *view,
                               uint64_t address) {
    uint64_t offset = address - view->span.bias;
    struct code_span span = view->span;
    span.end = address + MIN(span.code->file->size - offset, UINT64_MAX - address);
    uint8_t bytes[MAX_BLOCK_SIZE + 2];
    struct basic_block block = {.has_end = false};
    const size_t sizes[] = {USUAL_BLOCK_SIZE, MAX_BLOCK_SIZE};
    for (size_t i = 0; i < COUNT_OF(sizes) && !block.has_end; i++) {
        size_t size = code_span_read(&span, address, bytes, sizes[i]);
        memset(bytes + size, 0, 2);
        block = scan_bytes(cache, bytes, size);
    }
    block.offset = offset;
    return block;
}

static struct basic_block *publish(struct block_cache *cache, const struct basic_block *scanned) {
    _Atomic(struct block_page *) *page =
        &cache->pages[(scanned->offset >> cache->alignment_bits) / BLOCKS_PER_PAGE];
    if (!*page)
        *page = ARENA_NEW(&cache->page_arena, struct block_page);
    if (!*page)
        return NULL;
    _Atomic(struct basic_block *) *slot = block_slot(cache, scanned->offset);
    struct basic_block *block = *slot;
    if (block) // another thread was first, or the file is also mapped at another alignment
        return block->offset == scanned->offset ? block : NULL;
    block = ARENA_NEW(&cache->arena, struct basic_block);
    if (!block)
        return NULL;
    memcpy(block, scanned, sizeof *block);
    atomic_store_explicit(slot, block, memory_order_release);
    if (!cache->is_large && cache->page_arena.total > 2 * MIB)
        cache->is_large = true;
    return block;
}

struct basic_block *block_build(struct block_cache *cache, const struct code_view *view, uint64_t address) {
    struct basic_block scanned = scan(cache, view, address);
    if (scanned.instructions == 0 || failed())
        return NULL;
    pthread_mutex_lock(&cache->code->lock);
    struct basic_block *block = publish(cache, &scanned);
    pthread_mutex_unlock(&cache->code->lock);
    return block;
}
