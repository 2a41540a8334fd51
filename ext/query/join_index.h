// An index that lasts for one statement, built when a join keeps looking rows up by columns on which the
// trace is not sorted.
#pragma once

#include "ext/query/projection.h"

struct join_index {
    struct projection projection;
    struct tuple_store store;
    size_t equal_keys; // the first keys are looked up by equality
    int range_column;  // the next, by range; or -1
    // For "start <= x AND end > x": the greatest `reach_column` so far within each run of equal keys.
    int reach_column;
    VECTOR(int64_t) reaches;
    size_t charged; // for those
    word_vector buffer;
};

// Whether an index on the request's variable tests can be built and would narrow anything.
bool join_index_would_help(const struct request *request);
// Whether it would hold only where the rows are, and fetch them from decoded batches.
bool join_index_is_by_reference(const struct request *request);
// `by_time` makes time the range that is looked up, whatever other ranges there are.
struct join_index *join_index_build(const struct request *request, bool with_rowid, bool by_time);
// Whether a look-up's values can be searched for in all of the index's keys.
bool join_index_can_seek(const struct join_index *index, const struct filter *filter);
struct row_source *join_index_look_up(struct join_index *index, const struct request *request);
void join_index_free(struct join_index *index);

// query.c: all of a request's rows, in the table's own order.
struct row_source *table_source(const struct request *request);
