// Some of a table's columns as sorted tuples, for grouped delivery and for join indexes.
#pragma once

#include "ext/query/scan.h"

// Pseudo-columns: the rowid, and where the row is.
enum { ROWID_COLUMN = -1, LOCATOR_COLUMN = -2 };

struct projection {
    struct collector collector;
    const struct table *table;
    struct tuple_view view;
    int columns[MAX_TUPLE_KEYS];
    int locator_key; // -1 when absent
};

void projection_start(struct projection *projection, const struct table *table);
// Adds a column as the next sort key, unless it is there. False, without failure, if it cannot be held.
bool projection_add(struct projection *projection, int column, bool descending);
// Adds the columns of a colUsed mask, and the carrier for its last bit.
bool projection_add_used(struct projection *projection, uint64_t used);
// Whether a column can be read from the tuples.
bool projection_has(const struct projection *projection, int column);

// Whether by-value tuples can hold these columns at a fair cost.
bool is_narrow(const struct table *table, uint64_t used, size_t most_columns);

// A row's id where ids are unique; otherwise its place in the trace.
int64_t rowid_of(const struct table *table, struct batch *batch, size_t row);

// Rows by reference: for each tuple of `located`, which has a LOCATOR_COLUMN, the row from the request's
// cache.
struct row_source *reference_source(const struct request *request, const struct filter *filter,
                                    struct row_source *located, int locator_key);
