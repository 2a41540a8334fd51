// Each worker adds up equal tuples in a hash table of its own, and sorts it into a run when it is full.
#include "decoder/base/map.h"
#include "decoder/base/pipeline.h"
#include "decoder/base/tuples.h"

#include <pthread.h>

// A run sorts in a few hundredths of a second, which keeps interrupts prompt.
enum { MAX_RUN = 1 << 19, MIN_RUN = 1 << 10, SORT_BYTES_PER_TUPLE = 48, MAX_OPEN_RUNS = 128 };

struct table {
    word_vector words;
    size_t count;
    uint32_t *slots; // tuple number plus one
    size_t slot_count;
    size_t added;       // since the last run
    bool skips_hashing; // the last run was nearly all distinct
    uint8_t own_cache_line[64];
};

struct tally {
    struct tuple_layout layout;
    struct budget *budget;
    size_t width, run_size;
    unsigned threads;
    pthread_mutex_t lock;
    VECTOR(struct tuple_store) runs;
    struct table tables[];
};

struct tally *tally_new(struct tuple_layout layout, unsigned threads, struct budget *budget) {
    struct tally *tally = allocate(1, sizeof *tally + threads * sizeof(struct table));
    if (!tally)
        return NULL;
    size_t width = tuple_width(&layout),
           share = budget->limit / 4 / threads / (2 * width * sizeof(uint64_t) + SORT_BYTES_PER_TUPLE);
    *tally = (struct tally){layout, budget, width, MAX(MIN(share, MAX_RUN), MIN_RUN), .threads = threads};
    return tally;
}

static void free_runs(struct tuple_store *runs, size_t count) {
    for (size_t i = 0; i < count; i++)
        tuple_store_free(&runs[i]);
}

void tally_free(struct tally *tally) {
    if (!tally)
        return;
    for (unsigned i = 0; i < tally->threads; i++) {
        vector_free(&tally->tables[i].words);
        free(tally->tables[i].slots);
    }
    free_runs(tally->runs.items, tally->runs.count);
    vector_free(&tally->runs);
    free(tally);
}

static int compare_longer_first(const void *left, const void *right) {
    return COMPARE(((const struct tuple_store *)right)->count, ((const struct tuple_store *)left)->count);
}

// Each spilled run holds a descriptor, so when there are many the shorter half is merged.
static bool keep_run(struct tally *tally, struct tuple_store *run) {
    struct tuple_store shortest[MAX_OPEN_RUNS / 2];
    pthread_mutex_lock(&tally->lock);
    bool ok = vector_push(&tally->runs, *run), is_crowded = ok && tally->runs.count >= MAX_OPEN_RUNS;
    if (is_crowded) {
        vector_sort(&tally->runs, compare_longer_first);
        memcpy(shortest, tally->runs.items + (tally->runs.count -= COUNT_OF(shortest)), sizeof shortest);
    }
    pthread_mutex_unlock(&tally->lock);
    if (!is_crowded)
        return ok;
    *run = (struct tuple_store){.layout = tally->layout, .budget = tally->budget};
    ok = tuple_merge(shortest, COUNT_OF(shortest), run);
    free_runs(shortest, COUNT_OF(shortest));
    return ok && keep_run(tally, run);
}

static bool write_run(void *context, size_t worker) {
    struct tally *tally = context;
    struct table *table = &tally->tables[worker];
    struct tuple_store run = {.layout = tally->layout, .budget = tally->budget};
    if (table->count == 0)
        return true;
    bool ok = tuple_sort(table->words.items, table->count, &run);
    table->skips_hashing = run.count > table->added / 4 * 3;
    table->count = table->words.count = table->added = 0;
    memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    if (ok && keep_run(tally, &run))
        return true;
    tuple_store_free(&run);
    return false;
}

static inline uint32_t *slot_for(const struct tally *tally, const struct table *table,
                                 const uint64_t *tuple) {
    size_t keys = tally->layout.keys;
    uint64_t hash = tuple[0];
    for (size_t i = 1; i <= keys; i++)
        hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + tuple[i];
    for (size_t index = hash_mix(0, hash);; index++) {
        uint32_t *slot = &table->slots[index & (table->slot_count - 1)];
        if (!*slot)
            return slot;
        const uint64_t *known = table->words.items + (*slot - 1) * tally->width;
        uint64_t difference = 0;
        for (size_t i = 0; i <= keys; i++)
            difference |= known[i] ^ tuple[i];
        if (!difference)
            return slot;
    }
}

static bool grow(struct tally *tally, struct table *table) {
    size_t slot_count = MAX(table->slot_count * 4, 64);
    uint32_t *slots = allocate(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    for (size_t i = 0; i < table->count; i++)
        *slot_for(tally, table, table->words.items + i * tally->width) = (uint32_t)i + 1;
    return true;
}

bool tally_add(struct tally *tally, unsigned worker, const uint64_t *tuples, size_t count) {
    struct table *table = &tally->tables[worker];
    for (const uint64_t *tuple = tuples; tuple < tuples + count * tally->width; tuple += tally->width) {
        if (!table->skips_hashing && table->count * 3 >= table->slot_count && !grow(tally, table))
            return false;
        uint32_t *slot = table->skips_hashing ? NULL : slot_for(tally, table, tuple);
        table->added++;
        if (slot && *slot) {
            tuple_absorb(&tally->layout, table->words.items + (*slot - 1) * tally->width, tuple);
            continue;
        }
        if (!vector_reserve(&table->words, tally->width))
            return false;
        for (size_t i = 0; i < tally->width; i++)
            table->words.items[table->words.count++] = tuple[i];
        table->count++;
        if (slot)
            *slot = (uint32_t)table->count;
        if (table->count == tally->run_size && !write_run(tally, worker))
            return false;
    }
    return true;
}

bool tally_finish(struct tally *tally, struct tuple_store *store) {
    size_t largest = 0;
    for (unsigned i = 0; i < tally->threads; i++)
        largest = MAX(largest, tally->tables[i].count);
    *store = (struct tuple_store){.layout = tally->layout, .budget = tally->budget};
    if (!run_in_parallel(tally->threads, largest > MIN_RUN ? tally->threads : 1, write_run, tally))
        return false;
    if (tally->runs.count != 1)
        return tuple_merge(tally->runs.items, tally->runs.count, store);
    *store = tally->runs.items[--tally->runs.count];
    return true;
}
