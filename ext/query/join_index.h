// An index that lasts for one statement, built when a join keeps looking rows up by columns on which the
// trace is not sorted.
#pragma once

#include "ext/query/row_source.h"

// The table's rows as tuples, sorted by the columns that are looked up.
struct join_index {
    struct tuple_view view;
    struct tuple_store store;
    bool is_by_reference; // it holds only where the rows are, and fetches them from decoded batches
    size_t equal_keys;    // the first keys are looked up by equality
    int range_column;     // the next, by range; or -1
    // For "start <= x AND end > x": the greatest `reach_column` so far within each run of equal keys.
    int reach_column;
    VECTOR(int64_t) reaches;
    size_t charged; // for those
    word_vector buffer;
    struct filter remaining; // the tests that the current look-up's tuples must still pass
};

// Whether an index on the request's variable tests can be built and would narrow anything.
bool join_index_would_help(const struct request *request);
bool join_index_is_by_reference(const struct request *request);
// `by_time` makes time the range that is looked up, whatever other ranges there are.
struct join_index *join_index_build(const struct request *request, bool with_row_key, bool by_time);
void join_index_free(struct join_index *index);

// join_look_up.c
// Whether a look-up's values can be searched for in all of the index's keys.
bool join_index_can_seek(const struct join_index *index, const struct filter *filter);
struct row_source *join_index_look_up(struct join_index *index, const struct request *request);
