#include "ext/query/query.h"

#include "ext/query/aggregation.h"
#include "ext/query/derived_measures.h"
#include "ext/query/pieces.h"
#include "ext/query/reference_source.h"
#include "ext/query/scan.h"
#include "ext/query/tuple_source.h"

bool query_begin(struct query *query) {
    query->late_key_count = 0;
    if (!request_settle(&query->request))
        return false;
    if (query->join)
        join_state_begin_run(query->join, &query->request);
    return true;
}

// Used columns that are probably only filtered on, and would keep every tuple distinct.
static uint64_t filtered_varied_columns(const struct request *request) {
    uint64_t columns = 0;
    FOR_EACH_TEST (test, &request->filter)
        if (test->column < LAST_USED_BIT && tested_column(&request->filter, test)->flags & VARIED)
            columns |= 1ULL << test->column;
    return request->table->is_summary ? 0 : columns;
}

static bool needs_row_key(const struct query *query) {
    for (size_t i = 0; i < query->late_key_count; i++)
        if (query->late_keys[i] == LATE_ROW_KEY)
            return true;
    return false;
}

static void describe_tuples(struct query *query, bool by_value) {
    const struct request *request = &query->request;
    const struct table *table = request->table;
    const struct ordering *ordering = &query->ordering;
    struct tuple_view *view = &query->view;
    view->layout = (struct tuple_layout){0};
    for (const struct order_key *key = ordering->keys; key < ordering->keys + ordering->count; key++)
        view_add_dimension(view, &table->columns[key->column], key->descending);
    if (!by_value) {
        view_add_dimension(view, &position_column, ordering->keys[0].descending);
        return;
    }
    view_add_used(view, table, request->used & ~filtered_varied_columns(request));
    for (size_t i = 0; i < query->late_key_count; i++) {
        if (query->late_keys[i] == LATE_ROW_KEY)
            view_add_dimension(view, table_row_key(table), false);
        else
            view_add_used(view, table, request->used);
    }
}

static struct row_source *index_source(struct query *query) {
    return join_state_look_up(query->join, &query->request, needs_row_key(query));
}

static struct row_source *tuples_in_order(struct query *query, bool uses_index) {
    struct request *request = &query->request;
    request->order = ORDER_BY_ID;
    request->descending = false;
    struct tuple_source *sorted = tuple_source_new(NULL, &query->view, sizeof(struct tuple_batch));
    if (!sorted)
        return NULL;
    if (uses_index)
        aggregate_rows(request, index_source(query), &query->view, &sorted->own_store);
    else
        aggregate_request(request, &query->view, &sorted->own_store);
    return tuple_source_of_own_store(sorted);
}

static struct row_source *sorted_source(struct query *query, bool uses_index) {
    struct request *request = &query->request;
    bool by_value = is_narrow(request->table, request->used, MOST_SORTED_COLUMNS);
    describe_tuples(query, by_value);
    struct row_source *tuples = tuples_in_order(query, uses_index);
    if (by_value)
        return tuples;
    request->cache = &query->join->cache;
    return reference_source(request, NULL, tuples);
}

static struct row_source *summary_source(struct query *query, bool uses_index) {
    const struct table *table = query->request.table;
    struct row_source *tuples;
    const struct tuple_view *view = &query->view;
    if (uses_index && query->ordering.count == 0) {
        tuples = index_source(query);
        view = tuples ? &query->join->index->view : view;
    } else {
        describe_tuples(query, true);
        tuples = tuples_in_order(query, uses_index);
    }
    bool has_derived_measures = tuples && view_key_of(view, table->carrier) >= 0;
    return has_derived_measures ? derive_measures(table, view, tuples) : tuples;
}

static bool must_sort(const struct query *query, bool uses_index) {
    switch (query->ordering.delivery) {
    case DELIVER_ANY: return false;
    case DELIVER_BY_ID: return uses_index;
    case DELIVER_BY_TIME: return uses_index || !is_in_time_order(query->request.table, query->request.trace);
    default: return true;
    }
}

struct row_source *query_source(struct query *query) {
    struct request *request = &query->request;
    struct join_state *join = query->join;
    enum delivery delivery = query->ordering.delivery;
    request->order = delivery == DELIVER_BY_TIME ? ORDER_BY_TIME : ORDER_BY_ID;
    request->descending = query->ordering.count && query->ordering.keys[0].descending;

    bool must_stop_early = delivery == DELIVER_BY_ID || delivery == DELIVER_BY_TIME;
    bool uses_index = join && join_state_wants_index(join, request, must_stop_early);
    bool uses_cache =
        join && join->runs > 1 && !request->table->is_summary && (uses_index || request_can_seek(request));
    request->cache = uses_cache ? &join->cache : NULL;

    if (request->table->is_summary)
        return summary_source(query, uses_index);
    if (must_sort(query, uses_index))
        return failed() ? NULL : sorted_source(query, uses_index);
    return uses_index ? index_source(query) : table_source(request);
}
