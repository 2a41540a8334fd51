// Each worker adds up equal tuples in a hash table of its own, and sorts it into a run when it is full. A
// table grows only while its older tuples still recur; otherwise it stays small enough for the core's cache.
#include "ext/query/aggregator.h"

#include "decoder/base/map.h"
#include "decoder/base/pipeline.h"

#include <pthread.h>

// A run sorts in a few hundredths of a second, which keeps interrupts prompt.
enum {
    MAX_RUN = 1 << 19,
    CACHED_RUN = 1 << 14,
    MIN_RUN = 1 << 10,
    SORT_BYTES_PER_TUPLE = 64,
    GROUP_SIZE = 64
};

struct slot {
    uint32_t hash, number; // the tuple's, from 1; 0 for a free slot
};

struct table {
    word_vector words, scratch;
    size_t count, limit;
    struct slot *slots;
    size_t slot_count;
    size_t added;    // since the last run
    size_t old_hits; // on the first quarter of the tuples, since the table was half full
    size_t run_count;
    bool skips_hashing; // the last run was nearly all distinct
    uint8_t own_cache_line[64];
};

struct aggregator {
    struct tuple_layout layout;
    struct budget *budget;
    size_t width, run_size;
    unsigned threads;
    struct worker_pool *workers;
    bool is_finishing;
    pthread_mutex_t lock;
    VECTOR(struct tuple_store) runs;
    struct table tables[];
};

struct aggregator *aggregator_new(struct tuple_layout layout, struct worker_pool *workers,
                                  struct budget *budget) {
    unsigned threads = worker_pool_threads(workers);
    struct aggregator *aggregator = allocate(1, sizeof *aggregator + threads * sizeof(struct table));
    if (!aggregator)
        return NULL;
    size_t width = tuple_width(&layout),
           share = budget->limit / 4 / threads / (2 * width * sizeof(uint64_t) + SORT_BYTES_PER_TUPLE);
    *aggregator = (struct aggregator){
        layout, budget, width, MAX(MIN(share, MAX_RUN), MIN_RUN), .threads = threads, .workers = workers};
    for (unsigned i = 0; i < threads; i++)
        aggregator->tables[i].limit = MIN(CACHED_RUN, aggregator->run_size);
    return aggregator;
}

static void free_runs(struct tuple_store *runs, size_t count) {
    for (size_t i = 0; i < count; i++)
        tuple_store_free(&runs[i]);
}

static void free_tables(struct aggregator *aggregator) {
    for (struct table *table = aggregator->tables; table < aggregator->tables + aggregator->threads;
         table++) {
        vector_free(&table->words);
        vector_free(&table->scratch);
        free(table->slots);
        table->slots = NULL;
    }
}

void aggregator_free(struct aggregator *aggregator) {
    if (!aggregator)
        return;
    free_tables(aggregator);
    free_runs(aggregator->runs.items, aggregator->runs.count);
    vector_free(&aggregator->runs);
    free(aggregator);
}

static int compare_longer_first(const void *left, const void *right) {
    return COMPARE(((const struct tuple_store *)right)->count, ((const struct tuple_store *)left)->count);
}

// Each spilled run holds a descriptor, so when there are many the shorter half is merged.
static bool keep_run(struct aggregator *aggregator, struct tuple_store *run) {
    struct tuple_store shortest[MAX_MERGED_RUNS / 2];
    pthread_mutex_lock(&aggregator->lock);
    bool ok = vector_push(&aggregator->runs, *run),
         is_crowded = ok && aggregator->runs.count >= MAX_MERGED_RUNS;
    if (is_crowded) {
        vector_sort(&aggregator->runs, compare_longer_first);
        memcpy(shortest, aggregator->runs.items + (aggregator->runs.count -= COUNT_OF(shortest)),
               sizeof shortest);
    }
    pthread_mutex_unlock(&aggregator->lock);
    if (!is_crowded)
        return ok;
    *run = (struct tuple_store){.layout = aggregator->layout, .budget = aggregator->budget};
    ok = tuple_merge(shortest, COUNT_OF(shortest), aggregator->workers, run);
    free_runs(shortest, COUNT_OF(shortest));
    return ok && keep_run(aggregator, run);
}

static bool take_sorted(void *run, const uint64_t *tuples, size_t count) {
    return tuple_store_append(run, tuples, count);
}

static bool write_run(void *context, size_t worker) {
    struct aggregator *aggregator = context;
    struct table *table = &aggregator->tables[worker];
    struct tuple_store run = {.layout = aggregator->layout, .budget = aggregator->budget};
    if (table->count == 0)
        return true;
    bool ok = tuple_sort(&aggregator->layout, table->words.items, table->count, &table->scratch,
                         (struct tuple_sink){take_sorted, &run}) &&
              tuple_store_finish(&run);
    table->skips_hashing = run.count > table->added / 4 * 3;
    table->count = table->words.count = table->added = table->old_hits = 0;
    table->run_count++;
    if (table->slots && !table->skips_hashing && !aggregator->is_finishing)
        memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    if (ok && keep_run(aggregator, &run))
        return true;
    tuple_store_free(&run);
    return false;
}

// The products do not wait for each other.
__attribute__((always_inline)) static inline uint32_t hash_of(const uint64_t *tuple, size_t keys) {
    uint64_t hash = tuple[0];
#pragma GCC unroll 8
    for (size_t i = 1; i <= keys; i++)
        hash += tuple[i] * (0x9e3779b97f4a7c15 + i * 0x4a39b70d2c1b3c6e);
    return (uint32_t)((hash ^ hash >> 32) * 0xd6e8feb86659fd93 >> 32);
}

static bool grow(struct table *table, size_t needed) {
    size_t slot_count = MAX(table->slot_count, 64);
    while (slot_count < 2 * needed)
        slot_count *= 4;
    struct slot *slots = allocate(slot_count, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < table->slot_count; i++) {
        size_t index = table->slots[i].hash & (slot_count - 1);
        while (table->slots[i].number && slots[index].number)
            index = (index + 1) & (slot_count - 1);
        if (table->slots[i].number)
            slots[index] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    return true;
}

// Hashes a group of tuples first, so that their cache misses overlap. There is room for all of them.
__attribute__((always_inline)) static inline void add_hashed(struct table *table, const uint64_t *tuples,
                                                             size_t count, size_t keys, size_t sums) {
    const struct tuple_layout layout = {.keys = keys, .sums = sums};
    const size_t width = tuple_width(&layout), mask = table->slot_count - 1;
    struct slot *slots = table->slots;
    uint64_t *words = table->words.items;
    uint32_t hashes[GROUP_SIZE], held = (uint32_t)table->count;
    const size_t old = held > table->limit / 2 ? table->limit / 4 : 0;
    size_t old_hits = 0;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_of(tuples + i * width, keys);
        __builtin_prefetch(&slots[hashes[i] & mask]);
    }
    for (size_t i = 0; held > CACHED_RUN && i < count; i++)
        __builtin_prefetch(words +
                           (slots[hashes[i] & mask].number - (slots[hashes[i] & mask].number > 0)) * width);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *tuple = tuples + i * width;
        for (size_t index = hashes[i] & mask;; index = (index + 1) & mask) {
            if (!slots[index].number) {
                tuple_copy(words + held * width, tuple, width);
                slots[index] = (struct slot){hashes[i], ++held};
                break;
            }
            uint64_t *known = words + (slots[index].number - 1) * width,
                     difference = slots[index].hash ^ hashes[i];
#pragma GCC unroll 8
            for (size_t key = 0; key <= keys; key++)
                difference |= known[key] ^ tuple[key];
            if (!difference) {
                tuple_absorb(&layout, known, tuple);
                old_hits += slots[index].number <= old;
                break;
            }
        }
    }
    table->count = held;
    table->old_hits += old_hits;
}

static bool add_group(struct aggregator *aggregator, struct table *table, const uint64_t *tuples,
                      size_t count) {
    if (!vector_reserve(&table->words, count * aggregator->width) ||
        (!table->skips_hashing && table->slot_count < 2 * (table->count + count) &&
         !grow(table, table->count + count)))
        return false;
    // The usual layouts get loops of their own, with constant sizes.
    switch (table->skips_hashing ? SIZE_MAX : aggregator->layout.sums ? 0 : aggregator->layout.keys) {
    case 1: add_hashed(table, tuples, count, 1, 0); break;
    case 2: add_hashed(table, tuples, count, 2, 0); break;
    case 3: add_hashed(table, tuples, count, 3, 0); break;
    case 5: add_hashed(table, tuples, count, 5, 0); break;
    case SIZE_MAX:
        memcpy(table->words.items + table->words.count, tuples, count * aggregator->width * sizeof *tuples);
        table->count += count;
        break;
    default: add_hashed(table, tuples, count, aggregator->layout.keys, aggregator->layout.sums);
    }
    table->words.count = table->count * aggregator->width;
    table->added += count;
    return true;
}

// Tables also grow as runs pile up, so that there are not too many to merge.
static bool make_room(struct aggregator *aggregator, unsigned worker) {
    struct table *table = &aggregator->tables[worker];
    bool recurs = table->old_hits > table->limit / 16,
         has_many_runs = table->run_count * aggregator->threads * CACHED_RUN > 32 * table->limit;
    if (table->limit == aggregator->run_size || !(recurs || has_many_runs))
        return write_run(aggregator, worker);
    table->limit = MIN(2 * table->limit, aggregator->run_size);
    table->old_hits = 0;
    return true;
}

bool aggregator_add(struct aggregator *aggregator, unsigned worker, const uint64_t *tuples, size_t count) {
    struct table *table = &aggregator->tables[worker];
    for (size_t done = 0; done < count; done += GROUP_SIZE)
        if (!add_group(aggregator, table, tuples + done * aggregator->width, MIN(count - done, GROUP_SIZE)) ||
            (table->count + GROUP_SIZE > table->limit && !make_room(aggregator, worker)))
            return false;
    return true;
}

bool aggregator_finish(struct aggregator *aggregator, struct tuple_store *store) {
    size_t largest = 0;
    aggregator->is_finishing = true;
    for (unsigned i = 0; i < aggregator->threads; i++)
        largest = MAX(largest, aggregator->tables[i].count);
    *store = (struct tuple_store){.layout = aggregator->layout, .budget = aggregator->budget};
    if (largest > MIN_RUN)
        run_in_parallel(aggregator->workers, aggregator->threads, write_run, aggregator);
    for (unsigned i = 0; i < aggregator->threads && !failed(); i++)
        write_run(aggregator, i);
    if (failed())
        return false;
    free_tables(aggregator);
    if (aggregator->runs.count != 1)
        return tuple_merge(aggregator->runs.items, aggregator->runs.count, aggregator->workers, store);
    *store = aggregator->runs.items[--aggregator->runs.count];
    return true;
}
