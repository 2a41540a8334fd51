// Adds a table's rows up into one sorted tuple for each distinct combination of some dimensions, with the
// sums of some measures. This serves GROUP BY, join indexes, the summary and counted tables, and the exports.
#pragma once

#include "ext/query/row_source.h"

// A tuple_view describes an aggregation, and a zeroed one has nothing in it yet.
//
// Adds the next sort key, unless it is there or is a parameter. False, without failure, if it cannot be held.
bool view_add_dimension(struct tuple_view *view, const struct column *column, bool descending);
void view_add_measure(struct tuple_view *view, const struct column *column);
// Adds the columns of a request's `used` mask. Derived ones past its last bit come as their carrier, which is
// then the last key.
bool view_add_used(struct tuple_view *view, const struct table *table, uint64_t used);
// Whether tuples can hold these columns in so many keys.
bool is_narrow(const struct table *table, uint64_t used, size_t most_keys);

// Free `store` whatever these return.
//
// Aggregates the request's rows: on the workers, where they come from pieces.
bool aggregate_request(const struct request *request, const struct tuple_view *view,
                       struct tuple_store *store);
// Aggregates rows of the request's table on the caller's thread, and frees `rows`, which is NULL after a
// failure.
bool aggregate_rows(const struct request *request, struct row_source *rows, const struct tuple_view *view,
                    struct tuple_store *store);
