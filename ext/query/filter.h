// The constraints that SQLite has pushed down, applied to many rows at a time.
#pragma once

#include "ext/query/table.h"
#include "ext/query/tuples.h"

enum { MAX_TESTS = 24, ROWS_AT_A_TIME = 256 };

enum test_kind {
    TEST_RANGE,
    TEST_OUTSIDE_RANGE,
    TEST_SET,
    TEST_TEXT_RANGE,
    TEST_TEXT_SET,
    TEST_TEXT_AGAINST_NUMBER
};

// How a test whose value changes from one look-up to the next could use an index.
enum test_shape { SHAPE_OTHER, SHAPE_EQUAL = 1, SHAPE_ABOVE = 2, SHAPE_BELOW = 4 };

// Integer tests and text equality are exact. Other text tests may let more through, since SQLite checks those
// again.
struct test {
    int column;
    enum test_kind kind;
    enum test_shape shape;
    bool accepts_null, is_literal;
    int64_t low, high;      // both included; for a set, its extremes; for text, strings or 0
    const int64_t *members; // sorted
    size_t member_count;
    double number; // TEST_TEXT_AGAINST_NUMBER
};

struct filter {
    const struct table *table;
    size_t count;
    struct test tests[MAX_TESTS];
};

// Tuples read as a table's rows.
struct tuple_view {
    struct tuple_layout layout;
    int8_t key_of[MAX_COLUMNS + 1]; // -1 for a column that is not there; the carrier comes after the columns
    int rowid_key;
};

struct tuple_batch {
    struct batch batch;
    const uint64_t *tuples;
    size_t width;
};

// Rows rows[first] to rows[end - 1] of a batch or, without a list, rows `first` to `end - 1`.
struct part {
    struct batch *batch;
    const struct tuple_view *view; // set when the batch is a tuple_batch that stands for the table's rows
    const uint32_t *rows;
    size_t first, end;
    bool is_filtered;
};

static inline size_t part_row(const struct part *part, size_t at) {
    return part->rows ? part->rows[at] : at;
}

static inline const uint64_t *batch_tuple(const struct batch *batch, size_t row) {
    return ((const struct tuple_batch *)batch)->tuples + row * ((const struct tuple_batch *)batch)->width;
}

static inline struct cell tuple_key(const uint64_t *tuple, size_t key) {
    return (struct cell){(int64_t)tuple[1 + key], !(tuple[0] >> key & 1)};
}

static inline void tuple_set_key(uint64_t *tuple, size_t key, struct cell cell) {
    tuple[1 + key] = cell.present ? (uint64_t)cell.value : 0;
    tuple[0] |= (uint64_t)!cell.present << key;
}

// `column` may be the carrier's index. At most ROWS_AT_A_TIME rows.
void part_read(const struct table *table, const struct part *part, int column, const uint32_t *rows,
               size_t count, struct cell *cells);

int compare_loosely(const char *a, const char *b);
bool test_accepts(const struct test *test, struct cell cell);
// Whether the tests on `column` all accept a value.
bool filter_accepts(const struct filter *filter, int column, struct cell cell);
// The shapes of the tests on `column`, together.
unsigned filter_shapes(const struct filter *filter, int column);
// The values of an integer column that can pass, with NULL as the least. False if no test bounds it.
bool filter_bounds(const struct filter *filter, int column, struct window *bounds);
// Writes the rows of the part that pass to `passed`, and returns how many.
size_t filter_part(const struct filter *filter, const struct part *part, uint32_t *passed);
