// What earlier runs of a plan in one statement leave for later ones, and when that should become an index.
#pragma once

#include "ext/query/batch_cache.h"
#include "ext/query/join_index.h"

// A zeroed one has seen no run.
struct join_state {
    struct trace *trace;
    uint64_t parameters; // their hash
    size_t runs, piece_count;
    struct batch_cache cache;
    struct join_index *index;
    bool indexes_time; // the index only stands in for seeks
    // A summary's index has its FILTER_ONLY tests built in, so it lasts only while they stay the same.
    uint64_t built_in_tests;
    size_t runs_with_those_tests;
};

// Counts a run, and starts afresh if its trace or parameters are new. No batch of the cache may be in use.
void join_state_begin_run(struct join_state *join, struct request *request);
// `must_stop_early` is for a plan that delivers in the order of ids or times.
bool join_state_wants_index(struct join_state *join, const struct request *request, bool must_stop_early);
// Whether the run has a varying test by which pieces can be skipped.
bool request_can_seek(const struct request *request);
// Looks the request up, in an index that is built if need be.
struct row_source *join_state_look_up(struct join_state *join, const struct request *request,
                                      bool with_row_key);
void join_state_clear(struct join_state *join);
