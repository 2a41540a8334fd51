// One worker's hash table, which adds up equal tuples.
#pragma once

#include "ext/query/tuples.h"

// So many tuples are hashed together, so that their cache misses overlap.
enum { TUPLES_AT_A_TIME = 64 };
// So many stay in a core's cache.
enum { CACHED_TUPLES = 1 << 14 };

// Where the hash leads.
struct group_slot {
    uint32_t hash, number; // the tuple's, from 1; 0 for a free slot
};

// A zeroed one is empty.
struct group_table {
    word_vector words; // the distinct tuples, oldest first
    size_t count;
    struct group_slot *slots;
    size_t slot_count;
};

// Takes at most TUPLES_AT_A_TIME. Adds to `*old_hits` those that were among the `old` oldest tuples already.
bool group_table_add(struct group_table *table, const struct tuple_layout *layout, const uint64_t *tuples,
                     size_t count, size_t old, size_t *old_hits);
// Keeps the tuples as they are, equal or not. Empty the table before it hashes again.
bool group_table_append(struct group_table *table, size_t width, const uint64_t *tuples, size_t count);
// Without `will_hash`, it saves the time to clear the slots.
void group_table_empty(struct group_table *table, bool will_hash);
void group_table_free(struct group_table *table);
