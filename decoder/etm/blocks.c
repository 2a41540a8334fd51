#include "decoder/etm/blocks.h"

#include "decoder/base/reader.h"

static void free_caches(void *first) {
    struct block_cache *cache = first;
    while (cache) {
        struct block_cache *next = cache->next;
        arena_free(&cache->arena);
        free(cache->pages);
        free(cache);
        cache = next;
    }
}

static struct block_cache *add_cache(struct code *code, bool waits_count, size_t applied_pokes) {
    struct block_cache *cache = NEW(struct block_cache);
    if (!cache)
        return NULL;
    *cache = (struct block_cache){code, waits_count, applied_pokes, .next = code->caches};
    cache->pages = allocate(code->file->size / 4 / BLOCKS_PER_PAGE + 1, sizeof *cache->pages);
    if (!cache->pages) {
        free(cache);
        return NULL;
    }
    code->free_caches = free_caches;
    return code->caches = cache;
}

struct block_cache *block_cache_for(const struct code_span *span, const struct trace_unit *unit) {
    bool has_wait_bit = unit->protocol == PROTOCOL_ETE || bits_of(unit->idr1, 7, 4) >= 3;
    bool waits_count = has_wait_bit && bits_of(unit->idr2, 31, 31);
    struct code *code = span->code;
    pthread_mutex_lock(&code->lock);
    struct block_cache *cache = code->caches;
    while (cache && (cache->waits_count != waits_count || cache->applied_pokes != span->applied_pokes))
        cache = cache->next;
    if (!cache)
        cache = add_cache(code, waits_count, span->applied_pokes);
    pthread_mutex_unlock(&code->lock);
    return cache;
}

// Reads on past the mapping's end, since other mappings of the file may be longer.
static struct block scan(const struct site *site, uint64_t address) {
    struct block block = {.offset = address - site->span.bias, .flags = KIND_NONE};
    struct code_span span = site->span;
    span.end = address + MIN(span.code->file->size - block.offset, UINT64_MAX - address);
    uint8_t bytes[128];
    while (block.size < MAX_BLOCK_SIZE) {
        size_t size = code_span_read(&span, address + block.size, bytes, sizeof bytes);
        for (size_t at = 0; at + 4 <= size; at += 4) {
            struct waypoint waypoint;
            block.size += 4;
            if (a64_waypoint(load_u32(bytes + at), site->blocks->waits_count, &waypoint))
                return (struct block){{NULL, NULL}, block.offset,   waypoint.displacement,
                                      block.size,   waypoint.flags, true};
        }
        if (size < sizeof bytes)
            break;
    }
    return block;
}

static struct block *publish(struct block_cache *cache, const struct block *scanned) {
    _Atomic(struct block_page *) *page = &cache->pages[scanned->offset / 4 / BLOCKS_PER_PAGE];
    if (!*page)
        *page = ARENA_NEW(&cache->arena, struct block_page);
    if (!*page)
        return NULL;
    _Atomic(struct block *) *slot = &(*page)->blocks[scanned->offset / 4 % BLOCKS_PER_PAGE];
    struct block *block = *slot;
    if (block) // another thread was first, or the file is also mapped at another alignment
        return block->offset == scanned->offset ? block : NULL;
    block = ARENA_NEW(&cache->arena, struct block);
    if (block)
        *slot = memcpy(block, scanned, sizeof *block);
    if (!cache->is_large && cache->arena.total > 2 * MIB)
        cache->is_large = true;
    return block;
}

struct block *block_build(const struct site *site, uint64_t address) {
    struct block scanned = scan(site, address);
    if (scanned.size == 0 || failed())
        return NULL;
    pthread_mutex_lock(&site->span.code->lock);
    struct block *block = publish(site->blocks, &scanned);
    pthread_mutex_unlock(&site->span.code->lock);
    return block;
}
