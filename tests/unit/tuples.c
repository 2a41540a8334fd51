#include "decoder/base/map.h"
#include "ext/query/aggregator.h"
#include "tests/unit/suites.h"

enum { NUMBERS = 3000, TEXTS = 3, TUPLES = 400000, WIDTH = 6 };

// Index 0 is NULL; the last two are one text at two addresses.
static const char second[] = "b", same_as_second[] = "b";
static const char *const texts[] = {NULL, "a", second, same_as_second};

static uint64_t counts[TEXTS][NUMBERS], sums[TEXTS][NUMBERS];

static void add_tuples(struct aggregator *aggregator) {
    memset(counts, 0, sizeof counts);
    memset(sums, 0, sizeof sums);
    for (uint64_t i = 0; i < TUPLES; i++) {
        size_t text = hash_mix(1, i) % COUNT_OF(texts), number = hash_mix(2, i << 8) % NUMBERS;
        uint64_t tuple[WIDTH] = {text == 0, (uintptr_t)texts[text], number - NUMBERS / 2, 1, 1, i};
        counts[MIN(text, TEXTS - 1)][number]++;
        sums[MIN(text, TEXTS - 1)][number] += i;
        if (!aggregator_add(aggregator, i % 2, tuple, 1))
            ck_abort();
    }
}

// With no budget there are hundreds of runs, all in files.
START_TEST(an_aggregator_counts_and_sorts_whatever_its_budget) {
    struct budget budget = {.limit = _i ? 64 * MIB : 0};
    struct worker_pool *pool = worker_pool_new(2);
    struct aggregator *aggregator = aggregator_new(
        (struct tuple_layout){.keys = 2, .sums = 1, .text_keys = 1, .descending_keys = 2}, pool, &budget);
    add_tuples(aggregator);
    struct tuple_store store;
    word_vector buffer = {0};
    ck_assert(aggregator_finish(aggregator, &store));
    aggregator_free(aggregator);
    worker_pool_free(pool);
    ck_assert_int_eq(store.file == NULL, _i);
    const uint64_t *tuple = tuple_store_read(&store, 0, store.count, &buffer),
                   *end = tuple + store.count * WIDTH;
    for (size_t text = 0; text < TEXTS; text++)
        for (size_t number = NUMBERS; number-- > 0; tuple += counts[text][number] ? WIDTH : 0)
            if (counts[text][number])
                ck_assert(tuple < end && tuple[2] == number - NUMBERS / 2 &&
                          tuple[3] == counts[text][number] && tuple[5] == sums[text][number]);
    ck_assert_ptr_eq(tuple, end);
    tuple_store_free(&store);
    vector_free(&buffer);
    ck_assert_uint_eq(budget.used, 0);
}

enum { KEYS = 4, SORTED = 30000 };
struct row {
    uint64_t nulls, keys[KEYS], count;
};

// The second key descends.
static int compare_rows(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    for (int key = 0; key < KEYS; key++) {
        int order = COMPARE(b->nulls >> key & 1, a->nulls >> key & 1);
        order = order ? order : COMPARE((int64_t)a->keys[key], (int64_t)b->keys[key]);
        if (order)
            return key == 1 ? -order : order;
    }
    return 0;
}

// Each round has keys of other widths, from constants to all 64 bits, with or without NULLs.
static struct row random_row(uint64_t round, uint64_t number) {
    static const uint64_t spreads[] = {0,           1,       0xf0,       3ULL << 62,
                                       0x100000001, 0xfffff, UINT64_MAX, UINT64_MAX >> 1};
    struct row row = {hash_mix(number, 9) & hash_mix(number, 8) & hash_mix(round, 7) & 15, .count = 1};
    for (uint64_t key = 0; key < KEYS; key++) {
        uint64_t spread = spreads[hash_mix(round << 8, key) % COUNT_OF(spreads)];
        uint64_t value = hash_mix(round, 6) ^ (hash_mix(hash_mix(number << 8, key) % 50, key << 32) & spread);
        row.keys[key] = row.nulls >> key & 1 ? 0 : value;
    }
    return row;
}

START_TEST(an_aggregator_agrees_with_qsort) {
    static struct row rows[SORTED];
    struct budget budget = {.limit = _i % 2 ? 64 * MIB : 100 * KIB};
    struct worker_pool *pool = worker_pool_new(3);
    struct aggregator *aggregator =
        aggregator_new((struct tuple_layout){.keys = KEYS, .descending_keys = 2}, pool, &budget);
    bool ok = true;
    for (unsigned i = 0; i < SORTED; i++) {
        rows[i] = random_row((uint64_t)_i, i);
        ok &= aggregator_add(aggregator, i % 3, &rows[i].nulls, 1);
    }
    struct tuple_store store;
    ck_assert(aggregator_finish(aggregator, &store) && ok);
    aggregator_free(aggregator);
    worker_pool_free(pool);
    qsort(rows, SORTED, sizeof *rows, compare_rows);
    size_t distinct = 0;
    for (size_t first = 0, end = 1; first < SORTED; first = end++) {
        while (end < SORTED && compare_rows(&rows[first], &rows[end]) == 0)
            end++;
        struct row found;
        ok = ok && distinct < store.count && tuple_store_copy(&store, distinct++, 1, &found.nulls) &&
             compare_rows(&found, &rows[first]) == 0 && found.count == end - first;
    }
    ck_assert(ok && distinct == store.count);
    tuple_store_free(&store);
}

TCase *tuple_tests(void) {
    TCase *tests = tcase_create("tuples");
    tcase_add_loop_test(tests, an_aggregator_counts_and_sorts_whatever_its_budget, 0, 2);
    tcase_add_loop_test(tests, an_aggregator_agrees_with_qsort, 0, 16);
    return tests;
}
