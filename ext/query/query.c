#include "ext/query/query.h"

#include "ext/query/join_index.h"
#include "ext/query/pieces.h"

// What earlier runs of a plan in this statement have left for later ones.
struct join_state {
    int serial;
    struct trace *trace;
    int64_t arguments; // a hash of the parameters
    size_t runs, piece_count;
    struct batch_cache cache;
    struct join_index *index;
    bool indexes_time; // the index only stands in for seeks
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
        join->piece_count = count_pieces(request->table, request->trace);
        join->cache.budget = &join->trace->budget;
    }
    join->runs++;
    return true;
}

struct row_source *table_source(const struct request *request) {
    return request->table->open ? request->table->open(request) : scan_source(request);
}

// Whether a test that changes from run to run is on a column that has, or lacks, one of the roles.
static bool looks_up_by(const struct request *request, unsigned roles, bool has_role) {
    for (const struct test *test = request->filter.tests;
         test < request->filter.tests + request->filter.count; test++)
        if (test->shape != SHAPE_OTHER &&
            ((request->table->columns[test->column].flags & roles) != 0) == has_role)
            return true;
    return false;
}

static bool can_seek(const struct request *request) {
    const struct table *table = request->table;
    return !table->open &&
           looks_up_by(request, table->source->kind == SOURCE_SAMPLES ? IS_ID : IS_ID | IS_TIME, true);
}

// Windows can overlap so much that each row is looked at many times, while another test would narrow them.
static bool seeks_overlap(const struct query *query) {
    const struct batch_cache *cache = &query->join->cache;
    return looks_up_by(&query->request, IS_ID | IS_TIME, false) &&
           cache->rows_examined >= 16 * cache->rows_decoded + 100000;
}

// Seeks decode on one thread and keep whole rows, which is costly where those are wide or will not all fit.
// Then an index is worth its price, which goes by rows, once the seeks have decoded a few bytes for each.
static bool seeks_decode_too_much(const struct query *query) {
    enum { FEW_BATCHES = 16, WIDE_ROW = 64, BYTES_PER_ROW = 6 };
    const struct batch_cache *cache = &query->join->cache;
    if (cache->batches_decoded <= FEW_BATCHES)
        return false;
    uint64_t pieces = query->join->piece_count, rows = cache->rows_decoded / cache->batches_decoded * pieces,
             bytes = cache->bytes_decoded / cache->batches_decoded * pieces;
    return (bytes > WIDE_ROW * rows || bytes > cache->budget->limit) &&
           cache->bytes_decoded > BYTES_PER_ROW * rows;
}

// An index on time serves a window as well as a seek does, but cannot stop early at a LIMIT in time order.
static bool time_index_can_stand_in(const struct query *query) {
    const struct request *request = &query->request;
    unsigned shapes = filter_shapes(&request->filter, table_column_with(request->table, IS_TIME));
    return (shapes & SHAPE_EQUAL || shapes == (SHAPE_ABOVE | SHAPE_BELOW)) &&
           !looks_up_by(request, IS_ID, true) &&
           (query->plan.delivery == DELIVER_ANY || query->plan.delivery == DELIVER_SORTED) &&
           !join_index_is_by_reference(request);
}

static bool wants_index(const struct query *query) {
    struct join_state *join = query->join;
    const struct request *request = &query->request;
    if (!join || join->runs < 2)
        return false;
    if (join->index)
        return !join->indexes_time || join_index_can_seek(join->index, &request->filter);
    if (!can_seek(request) || seeks_overlap(query))
        return join_index_would_help(request);
    return join->indexes_time = seeks_decode_too_much(query) && time_index_can_stand_in(query);
}

static struct row_source *index_source(struct query *query) {
    struct join_state *join = query->join;
    struct projection *held = join->index ? &join->index->projection : NULL;
    if (held && query->has_rowid && held->locator_key < 0 && !projection_has(held, ROWID_COLUMN)) {
        join_index_free(join->index);
        join->index = NULL;
    }
    if (!join->index) {
        if (!join->cache.held)
            batch_cache_empty(&join->cache);
        join->index = join_index_build(&query->request, query->has_rowid, join->indexes_time);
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

static struct row_source *sorted_source(struct query *query, bool uses_index) {
    struct request *request = &query->request;
    bool by_value = is_narrow(request->table, request->used, MOST_SORTED_COLUMNS);
    project(query, by_value);
    request->order = ORDER_BY_ID;
    request->descending = false;
    struct tuple_source *sorted = tuple_source_new(NULL, &query->projection.view, sizeof(struct tuple_batch));
    if (!sorted)
        return NULL;
    if (uses_index || request->cache || request->table->open) {
        struct row_source *rows = uses_index ? index_source(query) : table_source(request);
        if (rows)
            collect_rows(rows, request->trace, &query->projection.collector, &sorted->own_store);
        row_source_free(rows);
    } else {
        collect_pieces(request, &query->projection.collector, &sorted->own_store);
    }
    if (failed()) {
        row_source_free(&sorted->base);
        return NULL;
    }
    sorted->end = sorted->own_store.count;
    request->cache = &query->join->cache;
    return by_value ? &sorted->base
                    : reference_source(request, NULL, &sorted->base, query->projection.locator_key);
}

static unsigned wants_of(const struct request *request) {
    unsigned wants = request->table->rows;
    for (size_t i = 0; i < request->table->column_count; i++) {
        unsigned flags = request_uses(request, i) ? request->table->columns[i].flags : 0;
        wants |= (flags & NEEDS_TIME ? WANT_TIME : 0) | (flags & NEEDS_STACKS ? WANT_STACKS : 0);
    }
    return wants;
}

struct row_source *query_source(struct query *query) {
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
        return failed() ? NULL : sorted_source(query, uses_index);
    return uses_index ? index_source(query) : table_source(request);
}
