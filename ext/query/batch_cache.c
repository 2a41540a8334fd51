#include "ext/query/batch_cache.h"

// A piece that has been cached at some time.
struct cached_batch {
    struct batch *batch; // NULL once evicted
    size_t users;
    bool is_charged;                    // to the budget
    struct cached_batch *older, *newer; // among those not in use
};

static struct cached_batch *entry_of(const struct batch_cache *cache, const struct stream *stream,
                                     size_t piece) {
    return map_get(&cache->by_slot, stream->first_slot + piece);
}

static void unlink_entry(struct batch_cache *cache, struct cached_batch *entry) {
    if (entry->older)
        entry->older->newer = entry->newer;
    else
        cache->oldest = entry->newer;
    if (entry->newer)
        entry->newer->older = entry->older;
    else
        cache->newest = entry->older;
    entry->older = entry->newer = NULL;
}

static void link_as_newest(struct batch_cache *cache, struct cached_batch *entry) {
    entry->older = cache->newest;
    if (cache->newest)
        cache->newest->newer = entry;
    else
        cache->oldest = entry;
    cache->newest = entry;
}

static void evict(struct batch_cache *cache, struct cached_batch *entry) {
    size_t charged = entry->is_charged && entry->batch ? entry->batch->bytes : 0;
    unlink_entry(cache, entry);
    batch_free(entry->batch);
    budget_release(cache->budget, charged);
    entry->batch = NULL;
}

struct batch *batch_cache_find(struct batch_cache *cache, const struct stream *stream, size_t piece) {
    struct cached_batch *entry = entry_of(cache, stream, piece);
    if (!entry || !entry->batch)
        return NULL;
    if (entry->users == 0) {
        unlink_entry(cache, entry);
        cache->held++;
    }
    entry->users++;
    return entry->batch;
}

static struct cached_batch *entry_for(struct batch_cache *cache, const struct batch *batch) {
    struct cached_batch *entry = entry_of(cache, batch->stream, batch->piece);
    if (entry)
        return entry;
    entry = ARENA_NEW(&cache->entries, struct cached_batch);
    return entry && map_put(&cache->by_slot, batch->stream->first_slot + batch->piece, entry) ? entry : NULL;
}

static bool make_room(struct batch_cache *cache, size_t bytes) {
    while (!budget_take(cache->budget, bytes)) {
        if (!cache->oldest)
            return false;
        evict(cache, cache->oldest);
    }
    return true;
}

struct batch *batch_cache_add(struct batch_cache *cache, struct batch *batch) {
    if (!batch)
        return NULL;
    struct batch *known = batch_cache_find(cache, batch->stream, batch->piece);
    struct cached_batch *entry = known ? NULL : entry_for(cache, batch);
    if (!entry) {
        batch_free(batch);
        return known;
    }
    *entry = (struct cached_batch){.batch = batch, .users = 1, .is_charged = make_room(cache, batch->bytes)};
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
    while (cache->newest && !cache->newest->is_charged)
        evict(cache, cache->newest);
    link_as_newest(cache, entry);
}

void batch_cache_empty(struct batch_cache *cache) {
    while (cache->oldest)
        evict(cache, cache->oldest);
    map_free(&cache->by_slot);
    arena_free(&cache->entries);
    *cache = (struct batch_cache){.budget = cache->budget};
}
