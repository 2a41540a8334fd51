#include "ext/query/join_index.h"

#include "decoder/base/cancellation.h"
#include "ext/query/aggregation.h"

// Wider rows of a large table are fetched from cached batches instead.
enum { MOST_COLUMNS_BY_VALUE = 16 };

bool join_index_is_by_reference(const struct request *request) {
    const struct table *table = request->table;
    return !table->open && !table->is_summary && !is_narrow(table, request->used, MOST_COLUMNS_BY_VALUE);
}

bool join_index_would_help(const struct request *request) {
    const struct table *table = request->table;
    if (table->open)
        return table->size != TABLE_FUNCTION && is_narrow(table, request->used, MAX_TUPLE_KEYS - 1);
    FOR_EACH_TEST (test, &request->filter)
        if (test->shape != SHAPE_OTHER)
            return true;
    return table->is_summary;
}

// Times and lifetimes make poor ranges, since they tend to be wide open.
static bool is_moment(const struct filter *filter, int column) {
    return filter->reader.table->columns[column].flags & (IS_TIME | MOMENT);
}

// 0 for a column that is no range at all.
static int rank_as_range(const struct filter *filter, int column) {
    unsigned shapes = filter_shapes(filter, column);
    if (shapes == SHAPE_OTHER || shapes & SHAPE_EQUAL)
        return 0;
    int rank = 1;
    if (shapes & SHAPE_BELOW)
        rank = shapes & SHAPE_ABOVE ? 3 : 2;
    return 2 * rank - is_moment(filter, column);
}

static int choose_range_column(const struct filter *filter) {
    int best = -1, best_rank = 0;
    FOR_EACH_TEST (test, filter) {
        int rank = rank_as_range(filter, test->column);
        if (rank > best_rank) {
            best = test->column;
            best_rank = rank;
        }
    }
    return best;
}

// The end that goes with a range column that is a start.
static int choose_reach_column(const struct filter *filter, int range_column) {
    if (filter_shapes(filter, range_column) != SHAPE_BELOW)
        return -1;
    int moment = -1;
    FOR_EACH_TEST (test, filter) {
        if (filter_shapes(filter, test->column) != SHAPE_ABOVE)
            continue;
        if (!is_moment(filter, test->column))
            return test->column;
        moment = test->column;
    }
    return moment;
}

static void choose_keys(struct join_index *index, const struct filter *filter, bool by_time) {
    const struct table *table = filter->reader.table;
    FOR_EACH_TEST (test, filter)
        if (test->shape == SHAPE_EQUAL)
            view_add_dimension(&index->view, tested_column(filter, test), false);
    index->equal_keys = index->view.layout.keys;

    index->range_column = by_time ? table_column_with(table, IS_TIME) : choose_range_column(filter);
    if (by_time && filter_shapes(filter, index->range_column) & SHAPE_EQUAL)
        index->range_column = -1;
    index->reach_column = -1;
    if (index->range_column < 0)
        return;
    view_add_dimension(&index->view, &table->columns[index->range_column], false);
    index->reach_column = choose_reach_column(filter, index->range_column);
    if (index->reach_column >= 0)
        view_add_dimension(&index->view, &table->columns[index->reach_column], false);
}

// Without room for them, look-ups only take longer.
static bool measure_reaches(struct join_index *index, const struct table *table) {
    const struct tuple_store *store = &index->store;
    if (index->reach_column < 0 || !budget_take(store->budget, store->count * sizeof(int64_t)))
        return true;
    index->charged = store->count * sizeof(int64_t);
    if (!vector_reserve(&index->reaches, store->count))
        return false;
    size_t key = (size_t)view_key_of(&index->view, &table->columns[index->reach_column]);
    uint64_t tuples[2][MAX_TUPLE_WIDTH];
    int64_t reach = INT64_MIN;
    for (size_t i = 0; i < store->count; i++) {
        uint64_t *tuple = tuples[i % 2], *before = tuples[(i + 1) % 2];
        if (!tuple_store_copy(store, i, 1, tuple) || !keep_going())
            return false;
        if (i > 0 && tuple_compare(&store->layout, 0, index->equal_keys, before, tuple) != 0)
            reach = INT64_MIN;
        struct cell end = tuple_key(tuple, key);
        if (end.present)
            reach = MAX(reach, end.value);
        index->reaches.items[index->reaches.count++] = reach;
    }
    return true;
}

// Takes the rows that any look-up could want.
static bool fill_index(struct join_index *index, const struct request *request) {
    struct request all = *request;
    all.order = ORDER_BY_ID;
    all.descending = false;
    all.cache = NULL;
    all.filter.count = 0;
    FOR_EACH_TEST (test, &request->filter) {
        struct test not_null = {
            .column = test->column, .kind = TEST_RANGE, .low = INT64_MIN, .high = INT64_MAX};
        if (test->is_literal)
            filter_add(&all.filter, *test);
        else if (test->shape & (SHAPE_ABOVE | SHAPE_BELOW))
            filter_add(&all.filter, not_null);
    }
    return aggregate_request(&all, &index->view, &index->store);
}

struct join_index *join_index_build(const struct request *request, bool with_row_key, bool by_time) {
    struct join_index *index = NEW(struct join_index);
    if (!index)
        return NULL;
    choose_keys(index, &request->filter, by_time);
    index->is_by_reference = join_index_is_by_reference(request);
    if (index->is_by_reference)
        view_add_dimension(&index->view, &position_column, false);
    else
        view_add_used(&index->view, request->table, request->used);
    if (with_row_key && !index->is_by_reference)
        view_add_dimension(&index->view, table_row_key(request->table), false);
    if (fill_index(index, request) && measure_reaches(index, request->table))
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
