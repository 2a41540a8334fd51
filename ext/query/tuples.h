// Rows of 64-bit words, for grouping and sorting. A tuple is a mask of its NULL keys, the keys, a count, and,
// if there are sums, a mask of those that are not NULL and the sums. A NULL key is 0, and a text key is a
// pointer to a string that outlives the tuple.
#pragma once

#include "decoder/base/budget.h"
#include "decoder/base/cell.h"
#include "decoder/base/file.h"
#include "decoder/base/worker_pool.h"

enum { MAX_TUPLE_KEYS = 64, MAX_TUPLE_SUMS = 64, MAX_TUPLE_WIDTH = MAX_TUPLE_KEYS + MAX_TUPLE_SUMS + 3 };

// What the words of some tuples are, and how they sort.
struct tuple_layout {
    size_t keys, sums;
    uint64_t text_keys, descending_keys; // a bit per key
};

static inline size_t tuple_count_word(const struct tuple_layout *layout) {
    return 1 + layout->keys;
}

static inline size_t tuple_width(const struct tuple_layout *layout) {
    return layout->keys + 2 + (layout->sums ? layout->sums + 1 : 0);
}

static inline struct cell tuple_key(const uint64_t *tuple, size_t key) {
    return (struct cell){.value = (int64_t)tuple[1 + key], .present = !(tuple[0] >> key & 1)};
}

// The key's bit in the mask must be clear.
static inline void tuple_set_key(uint64_t *tuple, size_t key, struct cell cell) {
    tuple[1 + key] = cell.present ? (uint64_t)cell.value : 0;
    if (!cell.present)
        tuple[0] |= (uint64_t)1 << key;
}

static inline size_t tuple_sum_mask_word(const struct tuple_layout *layout) {
    return tuple_count_word(layout) + 1;
}

static inline struct cell tuple_sum(const struct tuple_layout *layout, const uint64_t *tuple, size_t sum) {
    const uint64_t *mask = tuple + tuple_sum_mask_word(layout);
    return (struct cell){.value = (int64_t)mask[1 + sum], .present = *mask >> sum & 1};
}

// In SQL's order: NULL first, integers signed, text by bytes.
static inline int tuple_compare_key(const struct tuple_layout *layout, size_t key, const uint64_t *a,
                                    const uint64_t *b) {
    int order = (int)(b[0] >> key & 1) - (int)(a[0] >> key & 1);
    if (order == 0 && a[1 + key] != b[1 + key])
        order = layout->text_keys >> key & 1 ? strcmp((const char *)a[1 + key], (const char *)b[1 + key])
                                             : COMPARE((int64_t)a[1 + key], (int64_t)b[1 + key]);
    return layout->descending_keys >> key & 1 ? -order : order;
}

// By keys `first` up to `end`.
static inline int tuple_compare(const struct tuple_layout *layout, size_t first, size_t end,
                                const uint64_t *a, const uint64_t *b) {
    int order = 0;
    for (size_t key = first; key < end && order == 0; key++)
        if (a[1 + key] != b[1 + key] || a[0] != b[0])
            order = tuple_compare_key(layout, key, a, b);
    return order;
}

// Tuples are too short for a call to memcpy to pay.
static inline void tuple_copy(uint64_t *to, const uint64_t *from, size_t width) {
    for (size_t i = 0; i + 2 < width; i += 2)
        memcpy(to + i, from + i, 2 * sizeof *to);
    memcpy(to + width - 2, from + width - 2, 2 * sizeof *to);
}

static inline void tuple_absorb(const struct tuple_layout *layout, uint64_t *into, const uint64_t *tuple) {
    size_t word = tuple_count_word(layout);
    into[word] += tuple[word];
    if (layout->sums)
        into[word + 1] |= tuple[word + 1];
    for (size_t i = 0; i < layout->sums; i++)
        into[word + 2 + i] += tuple[word + 2 + i];
}

typedef VECTOR(uint64_t) word_vector;

// tuple_pack.c: a block of tuples in few bytes, from which any can be read on its own.
// Each word of the width takes a header. The slack after a block is written or read, and ignored.
enum { PACK_HEADER_SIZE = 1 + sizeof(uint64_t), PACK_SLACK = 8 };
// Returns the block's size.
size_t tuples_pack(const uint64_t *tuples, size_t width, size_t count, uint8_t *block);
// Tuples `first` to `end` of a block of `count`.
void tuples_unpack(const uint8_t *block, size_t width, size_t count, size_t first, size_t end,
                   uint64_t *tuples);

// A few tuples are kept as they are. More are packed: in memory while the budget lasts, and in a temporary
// file after that.
struct tuple_store {
    struct tuple_layout layout;
    struct budget *budget;
    size_t count, charged;
    word_vector plain;        // those not packed
    VECTOR(uintptr_t) blocks; // the addresses of the first `held`, and the file offsets of the rest
    size_t held;
    byte_vector unwritten;
    struct file *file;
};

// tuple_store.c. A store is finished before it is read.
bool tuple_store_append(struct tuple_store *store, const uint64_t *tuples, size_t count);
bool tuple_store_finish(struct tuple_store *store);
bool tuple_store_copy(const struct tuple_store *store, size_t first, size_t count, uint64_t *tuples);
// `count` tuples, in place or copied to `buffer`; NULL on failure.
const uint64_t *tuple_store_read(const struct tuple_store *store, size_t first, size_t count,
                                 word_vector *buffer);
void tuple_store_free(struct tuple_store *store);

// Where sorted tuples go, a few at a time.
struct tuple_sink {
    bool (*take)(void *context, const uint64_t *tuples, size_t count);
    void *context;
};

// tuple_sort.c: gives the tuples to `sink` in order, with equal ones merged. `scratch` is for reuse.
bool tuple_sort(const struct tuple_layout *layout, const uint64_t *tuples, size_t count, word_vector *scratch,
                struct tuple_sink sink);
// tuple_merge.c: fills and finishes `merged` from stores that are sorted and distinct.
enum { MAX_MERGED_STORES = 128 };
bool tuple_merge(const struct tuple_store *stores, size_t count, struct worker_pool *workers,
                 struct tuple_store *merged);
