// Each worker adds up equal tuples in a table of its own, and sorts it into a store when it is full. A table
// grows only while its older tuples still recur; otherwise it stays small enough for the core's cache.
#include "ext/query/aggregator.h"

#include "decoder/base/pipeline.h"
#include "ext/query/group_table.h"

#include <pthread.h>

// The largest table sorts in a few hundredths of a second, which keeps interrupts prompt.
enum { MOST_TUPLES = 1 << 19, FEWEST_TUPLES = 1 << 10, SORT_BYTES_PER_TUPLE = 64, CACHE_LINE = 64 };

// One worker's table, and how well it is doing.
struct worker_state {
    struct group_table table;
    word_vector sort_scratch;
    size_t limit;    // of its tuples
    size_t added;    // since it was last emptied
    size_t old_hits; // on the first quarter of the tuples, since the table was half full
    size_t stores_written;
    bool skips_hashing; // the tuples of the last store were nearly all distinct
    uint8_t apart_from_the_next[CACHE_LINE];
};

// The workers' tables, and the sorted stores that they have become.
struct aggregator {
    struct tuple_layout layout;
    struct budget *budget;
    struct worker_pool *pool;
    unsigned threads;
    size_t most_tuples; // in one table
    bool is_finishing;
    pthread_mutex_t lock; // for `sorted`
    VECTOR(struct tuple_store) sorted;
    struct worker_state workers[];
};

// All tables together take a quarter of the budget.
static size_t most_tuples_for(const struct aggregator *aggregator) {
    size_t bytes_per_tuple = 2 * tuple_width(&aggregator->layout) * sizeof(uint64_t) + SORT_BYTES_PER_TUPLE;
    size_t share = aggregator->budget->limit / 4 / aggregator->threads / bytes_per_tuple;
    return MAX(MIN(share, MOST_TUPLES), FEWEST_TUPLES);
}

struct aggregator *aggregator_new(struct tuple_layout layout, struct worker_pool *workers,
                                  struct budget *budget) {
    unsigned threads = worker_pool_threads(workers);
    struct aggregator *aggregator = allocate(1, sizeof *aggregator + threads * sizeof(struct worker_state));
    if (!aggregator)
        return NULL;
    *aggregator =
        (struct aggregator){.layout = layout, .budget = budget, .pool = workers, .threads = threads};
    aggregator->most_tuples = most_tuples_for(aggregator);
    for (unsigned i = 0; i < threads; i++)
        aggregator->workers[i].limit = MIN(CACHED_TUPLES, aggregator->most_tuples);
    return aggregator;
}

static void free_stores(struct tuple_store *stores, size_t count) {
    for (size_t i = 0; i < count; i++)
        tuple_store_free(&stores[i]);
}

static void free_tables(struct aggregator *aggregator) {
    for (unsigned i = 0; i < aggregator->threads; i++) {
        group_table_free(&aggregator->workers[i].table);
        vector_free(&aggregator->workers[i].sort_scratch);
    }
}

void aggregator_free(struct aggregator *aggregator) {
    if (!aggregator)
        return;
    free_tables(aggregator);
    free_stores(aggregator->sorted.items, aggregator->sorted.count);
    vector_free(&aggregator->sorted);
    free(aggregator);
}

static struct tuple_store empty_store(const struct aggregator *aggregator) {
    return (struct tuple_store){.layout = aggregator->layout, .budget = aggregator->budget};
}

static int compare_longer_first(const void *left, const void *right) {
    return COMPARE(((const struct tuple_store *)right)->count, ((const struct tuple_store *)left)->count);
}

static void take_shortest(struct aggregator *aggregator, struct tuple_store *taken, size_t count) {
    vector_sort(&aggregator->sorted, compare_longer_first);
    aggregator->sorted.count -= count;
    memcpy(taken, aggregator->sorted.items + aggregator->sorted.count, count * sizeof *taken);
}

// Each spilled store holds a descriptor, so when there are many the shorter half is merged. After a failure,
// the caller frees `store`.
static bool keep_store(struct aggregator *aggregator, struct tuple_store *store) {
    struct tuple_store shortest[MAX_MERGED_STORES / 2];
    pthread_mutex_lock(&aggregator->lock);
    bool is_kept = vector_push(&aggregator->sorted, *store);
    bool is_crowded = is_kept && aggregator->sorted.count >= MAX_MERGED_STORES;
    if (is_crowded)
        take_shortest(aggregator, shortest, COUNT_OF(shortest));
    pthread_mutex_unlock(&aggregator->lock);
    if (!is_crowded)
        return is_kept;

    *store = empty_store(aggregator);
    bool is_merged = tuple_merge(shortest, COUNT_OF(shortest), aggregator->pool, store);
    free_stores(shortest, COUNT_OF(shortest));
    return is_merged && keep_store(aggregator, store);
}

static bool append_to_store(void *store, const uint64_t *tuples, size_t count) {
    return tuple_store_append(store, tuples, count);
}

static bool sort_into_store(void *context, size_t number) {
    struct aggregator *aggregator = context;
    struct worker_state *worker = &aggregator->workers[number];
    struct group_table *table = &worker->table;
    if (table->count == 0)
        return true;
    struct tuple_store store = empty_store(aggregator);
    struct tuple_sink sink = {.take = append_to_store, .context = &store};
    bool is_sorted =
        tuple_sort(&aggregator->layout, table->words.items, table->count, &worker->sort_scratch, sink) &&
        tuple_store_finish(&store);

    worker->skips_hashing = store.count > worker->added / 4 * 3;
    worker->added = worker->old_hits = 0;
    worker->stores_written++;
    group_table_empty(table, !worker->skips_hashing && !aggregator->is_finishing);
    if (is_sorted && keep_store(aggregator, &store))
        return true;
    tuple_store_free(&store);
    return false;
}

// Tables also grow as stores pile up, so that there are not too many to merge.
static bool make_room(struct aggregator *aggregator, unsigned number) {
    struct worker_state *worker = &aggregator->workers[number];
    bool old_tuples_recur = worker->old_hits > worker->limit / 16;
    bool has_many_stores = worker->stores_written * aggregator->threads * CACHED_TUPLES > 32 * worker->limit;
    if (worker->limit == aggregator->most_tuples || !(old_tuples_recur || has_many_stores))
        return sort_into_store(aggregator, number);
    worker->limit = MIN(2 * worker->limit, aggregator->most_tuples);
    worker->old_hits = 0;
    return true;
}

static bool add_few(struct worker_state *worker, const struct tuple_layout *layout, const uint64_t *tuples,
                    size_t count) {
    worker->added += count;
    if (worker->skips_hashing)
        return group_table_append(&worker->table, tuple_width(layout), tuples, count);
    size_t old = worker->table.count > worker->limit / 2 ? worker->limit / 4 : 0;
    return group_table_add(&worker->table, layout, tuples, count, old, &worker->old_hits);
}

bool aggregator_add(struct aggregator *aggregator, unsigned number, const uint64_t *tuples, size_t count) {
    struct worker_state *worker = &aggregator->workers[number];
    size_t width = tuple_width(&aggregator->layout);
    for (size_t done = 0; done < count; done += TUPLES_AT_A_TIME) {
        if (!add_few(worker, &aggregator->layout, tuples + done * width, MIN(count - done, TUPLES_AT_A_TIME)))
            return false;
        if (worker->table.count + TUPLES_AT_A_TIME > worker->limit && !make_room(aggregator, number))
            return false;
    }
    return true;
}

// Small tables are not worth waking the workers for.
static bool sort_all_tables(struct aggregator *aggregator) {
    size_t largest = 0;
    for (unsigned i = 0; i < aggregator->threads; i++)
        largest = MAX(largest, aggregator->workers[i].table.count);
    if (largest > FEWEST_TUPLES)
        run_in_parallel(aggregator->pool, aggregator->threads, sort_into_store, aggregator);
    for (unsigned i = 0; i < aggregator->threads && !failed(); i++)
        sort_into_store(aggregator, i);
    return !failed();
}

bool aggregator_finish(struct aggregator *aggregator, struct tuple_store *store) {
    aggregator->is_finishing = true;
    *store = empty_store(aggregator);
    if (!sort_all_tables(aggregator))
        return false;
    free_tables(aggregator);
    if (aggregator->sorted.count != 1)
        return tuple_merge(aggregator->sorted.items, aggregator->sorted.count, aggregator->pool, store);
    *store = aggregator->sorted.items[--aggregator->sorted.count];
    return true;
}
