#include "decoder/base/tuples.h"
#include "decoder/base/map.h"
#include "tests/unit/suites.h"

enum { NUMBERS = 3000, TEXTS = 3, TUPLES = 400000, WIDTH = 6 };

// Index 0 is NULL; the last two are one text at two addresses.
static const char second[] = "b", same_as_second[] = "b";
static const char *const texts[] = {NULL, "a", second, same_as_second};

static uint64_t counts[TEXTS][NUMBERS], sums[TEXTS][NUMBERS];

static void add_tuples(struct tally *tally) {
    memset(counts, 0, sizeof counts);
    memset(sums, 0, sizeof sums);
    for (uint64_t i = 0; i < TUPLES; i++) {
        size_t text = hash_mix(1, i) % COUNT_OF(texts), number = hash_mix(2, i << 8) % NUMBERS;
        uint64_t tuple[WIDTH] = {text == 0, (uintptr_t)texts[text], number - NUMBERS / 2, 1, 1, i};
        counts[MIN(text, TEXTS - 1)][number]++;
        sums[MIN(text, TEXTS - 1)][number] += i;
        if (!tally_add(tally, i % 2, tuple, 1))
            ck_abort();
    }
}

// With no budget there are hundreds of runs, all in files.
START_TEST(a_tally_counts_and_sorts_whatever_its_budget) {
    struct budget budget = {.limit = _i ? 64 * MIB : 0};
    struct tally *tally = tally_new(
        (struct tuple_layout){.keys = 2, .sums = 1, .text_keys = 1, .descending_keys = 2}, 2, &budget);
    add_tuples(tally);
    struct tuple_store store;
    word_vector buffer = {0};
    ck_assert(tally_finish(tally, &store));
    tally_free(tally);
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

TCase *tuple_tests(void) {
    TCase *tests = tcase_create("tuples");
    tcase_add_loop_test(tests, a_tally_counts_and_sorts_whatever_its_budget, 0, 2);
    return tests;
}
