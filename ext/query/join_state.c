#include "ext/query/join_state.h"

#include "ext/query/pieces.h"

static void drop_index(struct join_state *join) {
    join_index_free(join->index);
    join->index = NULL;
}

void join_state_clear(struct join_state *join) {
    drop_index(join);
    batch_cache_empty(&join->cache);
    trace_release(join->trace);
    *join = (struct join_state){0};
}

// While such tests repeat, they are as good as literals.
static void follow_filter_only_tests(struct join_state *join, struct filter *filter) {
    uint64_t hash = 0;
    FOR_EACH_TEST (test, filter)
        if (tested_column(filter, test)->flags & FILTER_ONLY)
            hash = hash_mix(hash, test_hash(test));
    if (hash != join->built_in_tests) {
        drop_index(join);
        join->built_in_tests = hash;
        join->runs_with_those_tests = 0;
    }
    if (++join->runs_with_those_tests < 2)
        return;
    for (struct test *test = filter->tests; test < filter->tests + filter->count; test++)
        if (tested_column(filter, test)->flags & FILTER_ONLY) {
            test->is_literal = true;
            test->shape = SHAPE_OTHER;
        }
}

void join_state_begin_run(struct join_state *join, struct request *request) {
    uint64_t parameters = request_hash(request);
    if (join->trace != request->trace || join->parameters != parameters) {
        join_state_clear(join);
        join->trace = trace_retain(request->trace);
        join->parameters = parameters;
        join->piece_count = count_pieces(request->table, request->trace);
        join->cache.budget = &join->trace->budget;
    }
    join->runs++;
    follow_filter_only_tests(join, &request->filter);
}

// Whether a test that changes from run to run is on a column with one of the roles.
static bool looks_up_by(const struct request *request, unsigned roles) {
    FOR_EACH_TEST (test, &request->filter)
        if (test->shape != SHAPE_OTHER && tested_column(&request->filter, test)->flags & roles)
            return true;
    return false;
}

static bool looks_up_by_other_than(const struct request *request, unsigned roles) {
    FOR_EACH_TEST (test, &request->filter)
        if (test->shape != SHAPE_OTHER && !(tested_column(&request->filter, test)->flags & roles))
            return true;
    return false;
}

bool request_can_seek(const struct request *request) {
    const struct table *table = request->table;
    return !table->open && looks_up_by(request, table->source->has_unordered_times ? IS_ID : IS_ID | IS_TIME);
}

// Windows can overlap so much that each row is looked at many times, while another test would narrow them.
static bool seeks_overlap(const struct join_state *join, const struct request *request) {
    enum { LOOKS_PER_ROW = 16, FEW_LOOKS = 100000 };
    return looks_up_by_other_than(request, IS_ID | IS_TIME) &&
           join->cache.rows_examined >= LOOKS_PER_ROW * join->cache.rows_decoded + FEW_LOOKS;
}

// Seeks decode on one thread and keep whole rows, which is costly where those are wide or will not all fit.
// Then an index is worth its price, which goes by rows, once the seeks have decoded a few bytes for each.
static bool seeks_decode_too_much(const struct join_state *join) {
    enum { FEW_BATCHES = 16, WIDE_ROW = 64, BYTES_PER_ROW = 6 };
    const struct batch_cache *cache = &join->cache;
    if (cache->batches_decoded <= FEW_BATCHES)
        return false;
    uint64_t all_rows = cache->rows_decoded / cache->batches_decoded * join->piece_count;
    uint64_t all_bytes = cache->bytes_decoded / cache->batches_decoded * join->piece_count;
    bool is_costly = all_bytes > WIDE_ROW * all_rows || all_bytes > cache->budget->limit;
    return is_costly && cache->bytes_decoded > BYTES_PER_ROW * all_rows;
}

// An index on time serves a window as well as a seek does.
static bool time_index_can_stand_in(const struct request *request) {
    unsigned shapes = filter_shapes(&request->filter, table_column_with(request->table, IS_TIME));
    bool is_window = shapes & SHAPE_EQUAL || shapes == (SHAPE_ABOVE | SHAPE_BELOW);
    return is_window && !looks_up_by(request, IS_ID) && !join_index_is_by_reference(request);
}

bool join_state_wants_index(struct join_state *join, const struct request *request, bool must_stop_early) {
    if (join->runs_with_those_tests < 2)
        return false;
    if (join->index)
        return !join->indexes_time || join_index_can_seek(join->index, &request->filter);
    if (!request_can_seek(request) || seeks_overlap(join, request))
        return join_index_would_help(request);
    join->indexes_time = !must_stop_early && seeks_decode_too_much(join) && time_index_can_stand_in(request);
    return join->indexes_time;
}

struct row_source *join_state_look_up(struct join_state *join, const struct request *request,
                                      bool with_row_key) {
    bool lacks_row_key = join->index && !join->index->is_by_reference &&
                         view_key_of(&join->index->view, table_row_key(request->table)) < 0;
    if (with_row_key && lacks_row_key)
        drop_index(join);
    if (!join->index) {
        batch_cache_empty(&join->cache);
        join->index = join_index_build(request, with_row_key, join->indexes_time);
    }
    return join->index ? join_index_look_up(join->index, request) : NULL;
}
