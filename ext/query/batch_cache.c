#include "ext/query/batch_cache.h"

static struct cached_batch *entry_of(const struct batch_cache *cache, const struct stream *stream,
                                     size_t piece) {
    return map_get(&cache->by_slot, stream->first_slot + piece);
}

static void unlink_entry(struct batch_cache *cache, struct cached_batch *entry) {
    *(entry->older ? &entry->older->newer : &cache->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &cache->newest) = entry->older;
    entry->older = entry->newer = NULL;
}

static void evict(struct batch_cache *cache, struct cached_batch *entry) {
    size_t charged = entry->batch && entry->is_charged ? entry->batch->bytes : 0;
    batch_free(entry->batch);
    budget_release(cache->budget, charged);
    entry->batch = NULL;
}

static void evict_oldest(struct batch_cache *cache) {
    struct cached_batch *entry = cache->oldest;
    unlink_entry(cache, entry);
    evict(cache, entry);
}

struct batch *batch_cache_find(struct batch_cache *cache, const struct stream *stream, size_t piece) {
    struct cached_batch *entry = entry_of(cache, stream, piece);
    if (entry && entry->batch && entry->users++ == 0) {
        unlink_entry(cache, entry);
        cache->held++;
    }
    return entry ? entry->batch : NULL;
}

struct batch *batch_cache_add(struct batch_cache *cache, struct batch *batch) {
    struct batch *known = batch ? batch_cache_find(cache, batch->stream, batch->piece) : NULL;
    struct cached_batch *entry = batch && !known ? entry_of(cache, batch->stream, batch->piece) : NULL;
    if (batch && !known && !entry && (entry = ARENA_NEW(&cache->entries, struct cached_batch)) &&
        !map_put(&cache->by_slot, batch->stream->first_slot + batch->piece, entry))
        entry = NULL;
    if (!entry) {
        batch_free(batch);
        return known;
    }
    *entry = (struct cached_batch){.batch = batch, .users = 1};
    while (!(entry->is_charged = budget_take(cache->budget, batch->bytes)) && cache->oldest)
        evict_oldest(cache);
    cache->batches_decoded++;
    cache->bytes_decoded += batch->bytes;
    cache->rows_decoded += batch->count;
    cache->held++;
    return batch;
}

void batch_cache_release(struct batch_cache *cache, struct batch *batch) {
    struct cached_batch *entry = entry_of(cache, batch->stream, batch->piece);
    if (--entry->users > 0)
        return;
    cache->held--;
    // The latest batch stays even when the budget is spent, since the next look-up is likely to want it.
    while (cache->newest && !cache->newest->is_charged) {
        struct cached_batch *uncharged = cache->newest;
        unlink_entry(cache, uncharged);
        evict(cache, uncharged);
    }
    entry->older = cache->newest;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = entry;
    cache->newest = entry;
}

void batch_cache_empty(struct batch_cache *cache) {
    while (cache->oldest)
        evict_oldest(cache);
    map_free(&cache->by_slot);
    arena_free(&cache->entries);
    cache->batches_decoded = cache->bytes_decoded = cache->rows_decoded = cache->rows_examined = 0;
}
