#include "ext/engine/query.h"

#include "ext/engine/join_index.h"
#include "ext/engine/pieces.h"

// What earlier runs of a plan in this statement have left for later ones.
struct join_state {
    int serial;
    struct trace *trace;
    int64_t arguments; // a hash of the parameters
    size_t runs;
    struct batch_cache cache;
    struct join_index *index;
    struct join_state *next;
};

static void reset(struct join_state *join) {
    join_index_free(join->index);
    batch_cache_empty(&join->cache);
    trace_release(join->trace);
    *join = (struct join_state){.serial = join->serial, .next = join->next};
}

void join_states_free(struct session *session) {
    while (session->joins) {
        struct join_state *join = session->joins;
        session->joins = join->next;
        reset(join);
        free(join);
    }
}

static struct join_state *join_state_of(struct session *session, int serial) {
    struct join_state *join = session->joins;
    while (join && join->serial != serial)
        join = join->next;
    if (!join && (join = NEW(struct join_state))) {
        *join = (struct join_state){.serial = serial, .next = session->joins};
        session->joins = join;
    }
    return join;
}

bool query_begin(struct query *query) {
    struct request *request = &query->request;
    query->has_filter_only_columns = false;
    query->adds_rowid_last = false;
    query->join = NULL;
    if (request->table->size == TABLE_FUNCTION || !request->trace)
        return true;
    struct join_state *join = query->join = join_state_of(query->session, query->serial);
    if (!join)
        return false;
    int64_t arguments = first_rowid_of(request);
    // The cursor before this one may still hold batches of the cache, so it is only ever emptied when idle.
    if ((join->trace != request->trace || join->arguments != arguments) && join->cache.held) {
        join->serial = -1;
        return query_begin(query);
    }
    if (join->trace != request->trace || join->arguments != arguments) {
        reset(join);
        join->trace = request->trace;
        join->trace->references++;
        join->arguments = arguments;
        join->cache.budget = &join->trace->budget;
    }
    join->runs++;
    return true;
}

struct feed *table_feed(const struct request *request) {
    return request->table->open ? request->table->open(request) : scan_feed(request);
}

static bool can_seek(const struct request *request) {
    for (const struct test *test = request->filter.tests;
         !request->table->open && test < request->filter.tests + request->filter.count; test++) {
        unsigned flags = test->shape == SHAPE_OTHER ? 0 : request->table->columns[test->column].flags;
        if (flags & IS_ID || (flags & IS_TIME && request->table->source->kind != SOURCE_SAMPLES))
            return true;
    }
    return false;
}

// Seeking by time is cheapest unless the windows overlap so much that each row is looked at many times.
static bool wants_index(const struct query *query) {
    const struct join_state *join = query->join;
    const struct request *request = &query->request;
    if (!join || join->runs < 2)
        return false;
    if (join->index)
        return true;
    if (can_seek(request)) {
        bool has_other_key = false;
        for (const struct test *test = request->filter.tests;
             test < request->filter.tests + request->filter.count; test++)
            has_other_key |= test->shape != SHAPE_OTHER &&
                             !(request->table->columns[test->column].flags & (IS_ID | IS_TIME));
        if (!has_other_key || join->cache.rows_examined < 16 * join->cache.rows_decoded + 100000)
            return false;
    }
    return join_index_would_help(request, request->used);
}

static struct feed *index_feed(struct query *query) {
    struct join_state *join = query->join;
    struct projection *held = join->index ? &join->index->projection : NULL;
    if (held && query->has_rowid && held->locator_key < 0 && !projection_has(held, ROWID_COLUMN)) {
        join_index_free(join->index);
        join->index = NULL;
    }
    if (!join->index) {
        if (!join->cache.held)
            batch_cache_empty(&join->cache);
        join->index = join_index_build(&query->request, query->request.used, query->has_rowid);
    }
    return join->index ? join_index_look_up(join->index, &query->request) : NULL;
}

static void project(struct query *query, bool by_value) {
    const struct plan *plan = &query->plan;
    struct projection *projection = &query->projection;
    projection_start(projection, query->request.table);
    for (size_t i = 0; i < plan->order_count; i++)
        projection_add(projection, plan->order[i].column, plan->order[i].descending);
    if (!by_value) {
        projection_add(projection, LOCATOR_COLUMN, plan->order[0].descending);
        return;
    }
    projection_add_used(projection, plan->used & ~plan_filter_only_columns(query->request.table, plan));
    if (query->has_rowid && !query->adds_rowid_last)
        projection_add(projection, ROWID_COLUMN, false);
    if (query->has_filter_only_columns)
        projection_add_used(projection, plan->used);
    if (query->has_rowid)
        projection_add(projection, ROWID_COLUMN, false);
}

static struct feed *sorted_feed(struct query *query, bool uses_index) {
    struct request *request = &query->request;
    bool by_value = is_narrow(request->table, request->used, MOST_SORTED_COLUMNS);
    project(query, by_value);
    request->order = ORDER_BY_ID;
    request->descending = false;
    struct tuple_feed *sorted = tuple_feed_new(NULL, &query->projection.view, sizeof(struct tuple_batch));
    if (!sorted)
        return NULL;
    if (uses_index || request->cache || request->table->open) {
        struct feed *rows = uses_index ? index_feed(query) : table_feed(request);
        if (rows)
            collect_feed(rows, &request->trace->budget, &query->projection.collector, &sorted->own_store);
        feed_free(rows);
    } else {
        collect_pieces(request, &query->projection.collector, &sorted->own_store);
    }
    if (failed()) {
        feed_free(&sorted->feed);
        return NULL;
    }
    sorted->end = sorted->own_store.count;
    request->cache = &query->join->cache;
    return by_value ? &sorted->feed
                    : reference_feed(request, NULL, &sorted->feed, query->projection.locator_key);
}

static unsigned wants_of(const struct request *request) {
    unsigned wants = request->table->rows;
    for (size_t i = 0; i < request->table->column_count; i++)
        if (request->table->columns[i].flags & NEEDS_TIME && request_uses(request, i))
            wants |= WANT_TIME;
    return wants;
}

struct feed *query_feed(struct query *query) {
    struct request *request = &query->request;
    const struct plan *plan = &query->plan;
    request->used = plan->used;
    request->wants = wants_of(request);
    request->order = plan->delivery == DELIVER_BY_TIME ? ORDER_BY_TIME : ORDER_BY_ID;
    request->descending = plan->order_count && plan->order[0].descending;
    bool uses_index = wants_index(query);
    request->cache = query->join && query->join->runs > 1 && (uses_index || can_seek(request))
                         ? &query->join->cache
                         : NULL;
    if (plan->delivery == DELIVER_SORTED || (plan->delivery != DELIVER_ANY && uses_index) ||
        (plan->delivery == DELIVER_BY_TIME && !is_in_time_order(request->table, request->trace)))
        return failed() ? NULL : sorted_feed(query, uses_index);
    return uses_index ? index_feed(query) : table_feed(request);
}
