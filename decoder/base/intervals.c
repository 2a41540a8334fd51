#include "decoder/base/intervals.h"

enum { BUCKETS_PER_BOUNDARY = 4 };

static int compare_outer_first(const void *left, const void *right) {
    const struct interval *a = left, *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->end != b->end ? COMPARE(b->end, a->end) : COMPARE(a->value, b->value);
}

static bool mark(struct intervals *intervals, uint64_t start, uint32_t value) {
    if (intervals->boundaries.count && vector_last(&intervals->boundaries)->start == start)
        intervals->boundaries.count--;
    return vector_push(&intervals->boundaries, (struct boundary){.start = start, .value = value});
}

// Ends the open ranges that stop by `address`; each hands over to the enclosing one that outlasts it.
static bool close_until(struct intervals *intervals, interval_vector *open, uint64_t address) {
    while (open->count && vector_last(open)->end <= address) {
        uint64_t end = vector_last(open)->end;
        while (open->count && vector_last(open)->end <= end)
            open->count--;
        if (!mark(intervals, end, open->count ? vector_last(open)->value : NO_INTERVAL))
            return false;
    }
    return true;
}

static bool fill_buckets(struct intervals *intervals) {
    const struct boundary *boundaries = intervals->boundaries.items;
    size_t count = intervals->boundaries.count;
    uint64_t span = boundaries[count - 1].start - boundaries[0].start;
    unsigned shift = 0;
    while (span >> shift > count * BUCKETS_PER_BOUNDARY)
        shift++;
    size_t bucket_count = (span >> shift) + 1;
    intervals->buckets = allocate(bucket_count + 1, sizeof *intervals->buckets);
    if (!intervals->buckets)
        return false;
    for (size_t bucket = 0, before = 0; bucket <= bucket_count; bucket++) {
        while (before < count && (boundaries[before].start - boundaries[0].start) >> shift < bucket)
            before++;
        intervals->buckets[bucket] = (uint32_t)before;
    }
    intervals->bucket_shift = shift;
    intervals->bucket_count = bucket_count;
    return true;
}

static bool mark_boundaries(struct intervals *intervals, const interval_vector *ranges,
                            interval_vector *open) {
    FOR_EACH (range, ranges) {
        if (range->start >= range->end)
            continue;
        if (!close_until(intervals, open, range->start) || !mark(intervals, range->start, range->value) ||
            !vector_push(open, *range))
            return false;
    }
    return close_until(intervals, open, UINT64_MAX);
}

// Symbols mostly come so.
static bool is_in_order(const interval_vector *ranges) {
    for (size_t i = 1; i < ranges->count; i++)
        if (compare_outer_first(&ranges->items[i - 1], &ranges->items[i]) > 0)
            return false;
    return true;
}

bool intervals_build(struct intervals *intervals, interval_vector *ranges) {
    if (!is_in_order(ranges))
        vector_sort(ranges, compare_outer_first);
    interval_vector open = {0};
    bool is_marked = mark_boundaries(intervals, ranges, &open);
    vector_free(&open);
    return is_marked && (!intervals->boundaries.count || fill_buckets(intervals));
}

void intervals_free(struct intervals *intervals) {
    vector_free(&intervals->boundaries);
    free(intervals->buckets);
    *intervals = (struct intervals){0};
}
