// One run of a plan: chooses between a scan, cached batches and an index, and sorts if the plan promised to.
#pragma once

#include "ext/query/batch_cache.h"
#include "ext/query/projection.h"
#include "ext/sqlite/plan.h"
#include "ext/sqlite/session.h"

struct query {
    struct session *session;
    int serial; // of the plan
    struct plan plan;
    struct request request;
    struct join_state *join;
    // Tuples leave out what SQLite is unlikely to ask for. If it does ask, the query runs again with these
    // added as the last sort keys, which leaves the order as it was.
    bool has_filter_only_columns, has_rowid, adds_rowid_last;
    struct projection projection;
};

// Counts a run of the plan with the request's trace and parameters.
bool query_begin(struct query *query);
struct row_source *query_source(struct query *query);
