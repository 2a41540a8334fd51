// What the SPE tables share.
#pragma once

#include "decoder/spe/fields.h"
#include "ext/tables/common.h"

#define SPE ((struct spe_batch *)batch)

// clang-format off
#define SPE_EVENTS(X) \
    X(retired, 1, "retired; 0 for an operation that was only speculated") \
    X(l1d_access, 2, "accessed the level 1 data cache") \
    X(l1d_refill, 3, "missed the level 1 data cache") \
    X(tlb_access, 4, "accessed the TLB") \
    X(tlb_walk, 5, "missed the TLB and walked the page tables") \
    X(not_taken, 6, "failed its condition") \
    X(mispredicted, 7, "was mispredicted") \
    X(llc_access, 8, "accessed the last-level cache") \
    X(llc_miss, 9, "missed the last-level cache") \
    X(remote_access, 10, "accessed another socket") \
    X(exception, 0, "raised a synchronous exception") \
    X(misaligned, 11, "was slowed by misalignment") \
    X(transactional, 16, "ran in a transaction") \
    X(partial_predicate, 17, "had a predicate with some or all lanes off") \
    X(empty_predicate, 18, "had a predicate with all lanes off") \
    X(l2d_access, 19, "accessed the level 2 cache") \
    X(l2d_miss, 20, "missed the level 2 cache") \
    X(cache_modified, 21, "found its data modified in a cache") \
    X(recently_fetched, 22, "hit a recently fetched line") \
    X(snooped, 23, "got its data from another cache") \
    X(streaming_sve, 24, "ran in streaming SVE mode") \
    X(coprocessor, 25, "ran on an SME unit or another coprocessor")
// clang-format on

// A set bit counts even on a core thought not to report it, unless that core gives it another meaning.
static inline uint32_t known_events(const struct spe_batch *batch, const struct spe_record *record) {
    const uint32_t reused = 3 << 24;
    return record->present & HAS_EVENTS
               ? ~(uint32_t)batch->unreported_events | ((uint32_t)record->events & ~reused)
               : 0;
}

static inline struct cell event_of(const struct spe_batch *batch, const struct spe_record *record,
                                   unsigned bit) {
    return WHEN(known_events(batch, record) >> bit & 1, flag(record->events >> bit & 1));
}

static inline struct cell latency_of(const struct spe_record *record, enum spe_counter which) {
    return WHEN(record->present & (uint32_t)HAS_COUNTER << which, integer(record->counters[which]));
}

// The file does not say whether the counters have 12 bits or 16.
static inline struct cell is_saturated(const struct spe_record *record) {
    struct cell saturated = NO_VALUE;
    for (enum spe_counter which = COUNTER_TOTAL; which < COUNTER_COUNT; which++) {
        struct cell latency = latency_of(record, which);
        if (latency.present)
            saturated = flag(saturated.value || latency.value == 0xfff || latency.value == 0xffff);
    }
    return saturated;
}
