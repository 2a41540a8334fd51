// Searches a join index.
#include "ext/query/join_index.h"
#include "ext/query/reference_source.h"
#include "ext/query/tuple_source.h"

// The first and last keys that a look-up wants, as tuples, and the tests that those settle, a bit each.
struct key_range {
    size_t keys;
    uint32_t settled;
    uint64_t low[MAX_TESTS + 2], high[MAX_TESTS + 2];
};

// NULL if this look-up's value is of a kind that the keys cannot be searched for.
static const struct test *equality_on(const struct filter *filter, const struct column *column) {
    FOR_EACH_TEST (test, filter) {
        bool has_one_value =
            test->low == test->high && (test_is_range(test) || (test->kind == TEST_TEXT_RANGE && test->low));
        if (tested_column(filter, test) == column && test->shape == SHAPE_EQUAL && has_one_value)
            return test;
    }
    return NULL;
}

static void add_key(struct key_range *range, int64_t low, int64_t high) {
    range->low[1 + range->keys] = (uint64_t)low;
    range->high[1 + range->keys] = (uint64_t)high;
    range->keys++;
}

static void find_key_range(const struct join_index *index, const struct filter *filter,
                           struct key_range *range) {
    range->keys = range->settled = 0;
    range->low[0] = range->high[0] = 0;
    while (range->keys < index->equal_keys) {
        const struct test *test = equality_on(filter, index->view.dimensions[range->keys]);
        if (!test)
            return;
        add_key(range, test->low, test->high);
        range->settled |= 1U << (test - filter->tests);
    }
    struct window bounds;
    if (!filter_bounds(filter, index->range_column, &bounds))
        return;
    add_key(range, bounds.since, bounds.until);
    FOR_EACH_TEST (test, filter)
        if (test->column == index->range_column && test_is_range(test))
            range->settled |= 1U << (test - filter->tests);
}

bool join_index_can_seek(const struct join_index *index, const struct filter *filter) {
    struct key_range range;
    find_key_range(index, filter, &range);
    return range.keys == index->equal_keys + (index->range_column >= 0);
}

static int compare_at(struct join_index *index, size_t at, const uint64_t *wanted, size_t keys) {
    const uint64_t *tuple = tuple_store_read(&index->store, at, 1, &index->buffer);
    return tuple ? tuple_compare(&index->store.layout, 0, keys, tuple, wanted) : 0;
}

// Most look-ups find few tuples, so this gallops.
static size_t find_end(struct join_index *index, const struct key_range *range, size_t first) {
    size_t count = index->store.count, step = 1;
    while (first + step <= count && compare_at(index, first + step - 1, range->high, range->keys) <= 0)
        step *= 2;
    return PARTITION_POINT(i, first + step / 2, MIN(first + step - 1, count),
                           compare_at(index, i, range->high, range->keys) <= 0);
}

static void seek(struct join_index *index, const struct filter *filter, struct tuple_source *source,
                 struct filter *remaining) {
    struct key_range range;
    find_key_range(index, filter, &range);
    source->next = PARTITION_POINT(i, 0, index->store.count, compare_at(index, i, range.low, range.keys) < 0);
    source->end = find_end(index, &range, source->next);
    struct window bounds;
    if (range.keys >= index->equal_keys && index->reaches.count &&
        filter_bounds(filter, index->reach_column, &bounds))
        source->next = PARTITION_POINT(i, source->next, source->end, index->reaches.items[i] < bounds.since);
    FOR_EACH_TEST (test, filter)
        if (!test->is_literal && !(range.settled >> (test - filter->tests) & 1))
            filter_add(remaining, *test);
}

static bool rejects_all(const struct filter *filter) {
    FOR_EACH_TEST (test, filter)
        if (test_is_range(test) && test->low > test->high)
            return true;
    return false;
}

struct row_source *join_index_look_up(struct join_index *index, const struct request *request) {
    struct tuple_source *source = tuple_source_new(NULL, &index->view, sizeof(struct tuple_batch));
    if (!source)
        return NULL;
    source->store = &index->store;
    index->remaining.reader = request->filter.reader;
    index->remaining.count = 0;
    if (!rejects_all(&request->filter))
        seek(index, &request->filter, source, &index->remaining);
    if (index->is_by_reference)
        return reference_source(request, &index->remaining, &source->base);
    source->base.filter = &index->remaining;
    return &source->base;
}
