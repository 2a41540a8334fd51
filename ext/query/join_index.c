#include "ext/query/join_index.h"

#include "decoder/base/cancellation.h"

// Wider rows of a large table are fetched from cached batches instead.
enum { MOST_COLUMNS_BY_VALUE = 16 };

bool join_index_is_by_reference(const struct request *request) {
    return !request->table->open && !is_narrow(request->table, request->used, MOST_COLUMNS_BY_VALUE);
}

bool join_index_would_help(const struct request *request) {
    bool has_key = false;
    for (size_t i = 0; i < request->filter.count; i++)
        has_key |= request->filter.tests[i].shape != SHAPE_OTHER;
    if (request->table->open)
        return request->table->size != TABLE_FUNCTION &&
               is_narrow(request->table, request->used, MAX_TUPLE_KEYS - 1);
    return has_key;
}

// Best is a column bounded on both sides that is not time: lifetimes tend to be wide open.
static int choose_range_column(const struct filter *filter) {
    int best = -1, best_score = 0;
    for (size_t i = 0; i < filter->count; i++) {
        int column = filter->tests[i].column;
        unsigned shapes = filter_shapes(filter, column);
        bool is_time = ends_with(filter->table->columns[column].name, "_ns");
        int score = shapes & SHAPE_EQUAL                    ? 0
                    : shapes == (SHAPE_ABOVE | SHAPE_BELOW) ? 6
                    : shapes == SHAPE_BELOW                 ? 4
                    : shapes                                ? 2
                                                            : 0;
        if (score - is_time > best_score) {
            best = column;
            best_score = score - is_time;
        }
    }
    return best;
}

static void choose_keys(struct join_index *index, const struct filter *filter, bool by_time) {
    for (size_t i = 0; i < filter->count; i++)
        if (filter->tests[i].shape == SHAPE_EQUAL)
            projection_add(&index->projection, filter->tests[i].column, false);
    index->equal_keys = index->projection.collector.layout.keys;
    int time = table_column_with(filter->table, IS_TIME);
    index->range_column = !by_time                                   ? choose_range_column(filter)
                          : projection_has(&index->projection, time) ? -1
                                                                     : time;
    index->reach_column = -1;
    if (index->range_column < 0)
        return;
    projection_add(&index->projection, index->range_column, false);
    for (size_t i = filter->count; i-- > 0;)
        if (filter_shapes(filter, index->range_column) == SHAPE_BELOW &&
            filter_shapes(filter, filter->tests[i].column) == SHAPE_ABOVE &&
            (index->reach_column < 0 ||
             !ends_with(filter->table->columns[filter->tests[i].column].name, "_ns")))
            index->reach_column = filter->tests[i].column;
    if (index->reach_column >= 0)
        projection_add(&index->projection, index->reach_column, false);
}

// Without room for them, look-ups only take longer.
static bool measure_reaches(struct join_index *index) {
    const struct tuple_store *store = &index->store;
    if (index->reach_column < 0 || !budget_take(store->budget, store->count * sizeof(int64_t)))
        return true;
    index->charged = store->count * sizeof(int64_t);
    if (!vector_reserve(&index->reaches, store->count))
        return false;
    uint64_t tuples[2][MAX_TUPLE_WIDTH];
    for (size_t i = 0; i < store->count; i++) {
        uint64_t *tuple = tuples[i % 2];
        if (!tuple_store_copy(store, i, 1, tuple) || !keep_going())
            return false;
        struct cell end = tuple_key(tuple, (size_t)index->projection.view.key_of[index->reach_column]);
        bool continues =
            i > 0 && tuple_compare(&store->layout, 0, index->equal_keys, tuples[~i % 2], tuple) == 0;
        index->reaches.items[index->reaches.count++] =
            MAX(end.present ? end.value : INT64_MIN, continues ? index->reaches.items[i - 1] : INT64_MIN);
    }
    return true;
}

static bool fill_index(struct join_index *index, const struct request *request) {
    struct request fixed = *request;
    fixed.order = ORDER_BY_ID;
    fixed.descending = false;
    fixed.cache = NULL;
    fixed.filter.count = 0;
    for (const struct test *test = request->filter.tests;
         test < request->filter.tests + request->filter.count; test++)
        if (test->is_literal)
            fixed.filter.tests[fixed.filter.count++] = *test;
        else if (test->shape & (SHAPE_ABOVE | SHAPE_BELOW)) // no bound will match a NULL
            fixed.filter.tests[fixed.filter.count++] =
                (struct test){test->column, TEST_RANGE, .low = INT64_MIN, .high = INT64_MAX};
    if (!request->table->open)
        return collect_pieces(&fixed, &index->projection.collector, &index->store);
    struct row_source *source = table_source(&fixed);
    bool ok = source && collect_rows(source, request->trace, &index->projection.collector, &index->store);
    row_source_free(source);
    return ok;
}

struct join_index *join_index_build(const struct request *request, bool with_rowid, bool by_time) {
    struct join_index *index = NEW(struct join_index);
    if (!index)
        return NULL;
    projection_start(&index->projection, request->table);
    choose_keys(index, &request->filter, by_time);
    if (join_index_is_by_reference(request)) {
        projection_add(&index->projection, LOCATOR_COLUMN, false);
    } else {
        projection_add_used(&index->projection, request->used);
        if (with_rowid)
            projection_add(&index->projection, ROWID_COLUMN, false);
    }
    if (fill_index(index, request) && measure_reaches(index))
        return index;
    join_index_free(index);
    return NULL;
}

void join_index_free(struct join_index *index) {
    if (!index)
        return;
    vector_free(&index->reaches);
    budget_release(index->store.budget, index->charged);
    tuple_store_free(&index->store);
    vector_free(&index->buffer);
    free(index);
}

static int compare_at(struct join_index *index, size_t at, const uint64_t *wanted, size_t keys) {
    const uint64_t *tuple = tuple_store_read(&index->store, at, 1, &index->buffer);
    return tuple ? tuple_compare(&index->store.layout, 0, keys, tuple, wanted) : 0;
}

// NULL if this look-up's value is of a kind that the keys cannot be searched for.
static const struct test *equality_on(const struct filter *filter, int column) {
    for (const struct test *test = filter->tests; test < filter->tests + filter->count; test++)
        if (test->column == column && test->shape == SHAPE_EQUAL && !test->accepts_null &&
            test->low == test->high &&
            (test->kind == TEST_RANGE || (test->kind == TEST_TEXT_RANGE && test->low)))
            return test;
    return NULL;
}

// The first and last keys that a look-up wants, and the tests that those settle, a bit each.
struct key_range {
    size_t keys;
    uint32_t settled;
    uint64_t low[MAX_TESTS + 2], high[MAX_TESTS + 2];
};

static void find_key_range(const struct join_index *index, const struct filter *filter,
                           struct key_range *range) {
    range->keys = range->low[0] = range->high[0] = range->settled = 0;
    for (const struct test *test; range->keys < index->equal_keys; range->keys++) {
        if (!(test = equality_on(filter, index->projection.columns[range->keys])))
            return;
        range->low[1 + range->keys] = range->high[1 + range->keys] = (uint64_t)test->low;
        range->settled |= 1U << (test - filter->tests);
    }
    struct window bounds;
    if (!filter_bounds(filter, index->range_column, &bounds))
        return;
    range->low[1 + range->keys] = (uint64_t)bounds.since;
    range->high[1 + range->keys++] = (uint64_t)bounds.until;
    for (size_t i = 0; i < filter->count; i++)
        range->settled |= (uint32_t)(filter->tests[i].column == index->range_column &&
                                     filter->tests[i].kind == TEST_RANGE && !filter->tests[i].accepts_null)
                          << i;
}

bool join_index_can_seek(const struct join_index *index, const struct filter *filter) {
    struct key_range range;
    find_key_range(index, filter, &range);
    return range.keys == index->equal_keys + (index->range_column >= 0);
}

// Returns whether all the tuples that it finds pass the filter.
static bool seek(struct join_index *index, const struct filter *filter, size_t *first, size_t *end) {
    struct key_range range;
    find_key_range(index, filter, &range);
    *first = PARTITION_POINT(i, 0, index->store.count, compare_at(index, i, range.low, range.keys) < 0);
    size_t step = 1;
    while (*first + step <= index->store.count &&
           compare_at(index, *first + step - 1, range.high, range.keys) <= 0)
        step *= 2;
    *end = PARTITION_POINT(i, *first + step / 2, MIN(*first + step - 1, index->store.count),
                           compare_at(index, i, range.high, range.keys) <= 0);
    struct window bounds;
    if (range.keys >= index->equal_keys && index->reaches.count &&
        filter_bounds(filter, index->reach_column, &bounds))
        *first = PARTITION_POINT(i, *first, *end, index->reaches.items[i] < bounds.since);
    for (size_t i = 0; i < filter->count; i++)
        if (!(range.settled >> i & 1) && !filter->tests[i].is_literal)
            return false;
    return true;
}

static bool rejects_all(const struct filter *filter) {
    for (const struct test *test = filter->tests; test < filter->tests + filter->count; test++)
        if (test->kind == TEST_RANGE && test->low > test->high && !test->accepts_null)
            return true;
    return false;
}

struct row_source *join_index_look_up(struct join_index *index, const struct request *request) {
    bool by_reference = index->projection.locator_key >= 0;
    struct tuple_source *source = tuple_source_new(by_reference ? NULL : &request->filter,
                                                   &index->projection.view, sizeof(struct tuple_batch));
    if (!source)
        return NULL;
    source->store = &index->store;
    if (rejects_all(&request->filter) || seek(index, &request->filter, &source->next, &source->end))
        source->base.filter = NULL;
    return by_reference
               ? reference_source(request, &request->filter, &source->base, index->projection.locator_key)
               : &source->base;
}
