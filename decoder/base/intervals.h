// Maps addresses to the innermost of a set of possibly nested ranges, in about constant time. Immutable once
// built, so threads share it without locks.
#pragma once

#include "decoder/base/vector.h"

#define NO_INTERVAL UINT32_MAX

// From `start` up to `end`, which it does not include.
struct interval {
    uint64_t start, end;
    uint32_t value;
};

typedef VECTOR(struct interval) interval_vector;

// From here on, addresses have this value.
struct boundary {
    uint64_t start;
    uint32_t value;
};

// The boundaries in address order, with an index on them.
struct intervals {
    VECTOR(struct boundary) boundaries;
    // For each equal share of the covered addresses, how many boundaries lie before it.
    uint32_t *buckets;
    size_t bucket_count;
    unsigned bucket_shift;
};

// Sorts `ranges`. Of two that overlap, the one that starts later wins, then the shorter, then the higher
// value.
bool intervals_build(struct intervals *intervals, interval_vector *ranges);
void intervals_free(struct intervals *intervals);

static inline uint32_t intervals_find(const struct intervals *intervals, uint64_t address) {
    const struct boundary *boundaries = intervals->boundaries.items;
    if (!intervals->bucket_count || address < boundaries[0].start)
        return NO_INTERVAL;
    uint64_t bucket = (address - boundaries[0].start) >> intervals->bucket_shift;
    if (bucket >= intervals->bucket_count)
        return NO_INTERVAL;
    size_t after = PARTITION_POINT(i, intervals->buckets[bucket], intervals->buckets[bucket + 1],
                                   boundaries[i].start <= address);
    return boundaries[after - 1].value;
}
