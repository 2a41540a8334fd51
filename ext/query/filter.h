// The tests that a query's rows must pass, applied to many rows at a time.
#pragma once

#include "ext/query/part.h"

enum { MAX_TESTS = 24 };

enum test_kind {
    TEST_RANGE,
    TEST_OUTSIDE_RANGE,
    TEST_SET,
    TEST_OUTSIDE_SET,
    TEST_TEXT_RANGE,
    TEST_TEXT_SET,
    TEST_TEXT_AGAINST_NUMBER
};

// How a test whose value changes from one look-up to the next could use an index.
enum test_shape { SHAPE_OTHER, SHAPE_EQUAL = 1, SHAPE_ABOVE = 2, SHAPE_BELOW = 4 };

// All are exact but a text range with different ends, which may let more through.
struct test {
    int column;
    enum test_kind kind;
    enum test_shape shape;
    bool accepts_null;
    bool is_literal;        // the same in every run of its statement
    int64_t low, high;      // both included; for a set, its extremes; for text, strings or 0
    const int64_t *members; // see test_set_members
    size_t member_count;
    double number; // TEST_TEXT_AGAINST_NUMBER
};

// A row must pass all of the tests.
struct filter {
    struct column_reader reader;
    size_t count;
    struct test tests[MAX_TESTS];
};

#define FOR_EACH_TEST(test, filter)                                                                          \
    for (const struct test *test = (filter)->tests; test < (filter)->tests + (filter)->count; test++)

static inline const struct column *tested_column(const struct filter *filter, const struct test *test) {
    return &filter->reader.table->columns[test->column];
}

// Whether it is a plain range of integers, which no NULL passes.
static inline bool test_is_range(const struct test *test) {
    return test->kind == TEST_RANGE && !test->accepts_null;
}

// Makes the test accept these integers or strings, which it sorts and does not copy.
void test_set_members(struct test *test, bool is_text, int64_t *members, size_t count);
bool test_accepts(const struct test *test, struct cell cell);
// Of what it accepts.
uint64_t test_hash(const struct test *test);

bool filter_add(struct filter *filter, struct test test);
// Whether the tests on `column` all accept a value.
bool filter_accepts(const struct filter *filter, int column, struct cell cell);
// The shapes of the tests on `column`, together.
unsigned filter_shapes(const struct filter *filter, int column);
// The values of an integer column that can pass, with NULL as the least. False if no test bounds it.
bool filter_bounds(const struct filter *filter, int column, struct window *bounds);
// Writes the rows of the part that pass to `passed`, and returns how many.
size_t filter_part(const struct filter *filter, const struct part *part, uint32_t *passed);
