// Decoded batches, kept between the look-ups of a join. Only the query's own thread uses it.
#pragma once

#include "decoder/trace/trace.h"

// Evicts the batch that was used longest ago when the budget is spent.
struct batch_cache {
    struct budget *budget;
    struct map by_slot;
    struct arena entries;
    struct cached_batch *oldest, *newest;
    size_t held; // batches in use
    // What the look-ups have cost, for deciding when an index would be better.
    uint64_t batches_decoded, bytes_decoded, rows_decoded, rows_examined;
};

// These hold the batch until batch_cache_release. The first returns NULL if it is not there.
struct batch *batch_cache_find(struct batch_cache *cache, const struct stream *stream, size_t piece);
// Takes over `batch`, which may be NULL after a failure.
struct batch *batch_cache_add(struct batch_cache *cache, struct batch *batch);
void batch_cache_release(struct batch_cache *cache, struct batch *batch);
void batch_cache_empty(struct batch_cache *cache);
