// Decodes a table's pieces on worker threads, which also apply the filter.
#pragma once

#include "ext/query/row_source.h"

// In the request's order. Time order needs is_in_time_order.
struct row_source *scan_source(const struct request *request);

// Turns rows into tuples.
struct collector {
    struct tuple_layout layout;
    bool can_fold; // the tuples depend only on FOLDABLE columns
    // Sets the keys and sums of tuples whose masks are zero. At most ROWS_AT_A_TIME rows.
    void (*fill)(const struct collector *collector, const struct part *part, const uint32_t *rows,
                 size_t count, uint64_t *tuples);
};

// collect.c: the sorted, distinct tuples of a request's pieces, or of a row source. Free `store` whatever
// they return.
bool collect_pieces(const struct request *request, const struct collector *collector,
                    struct tuple_store *store);
bool collect_rows(struct row_source *source, struct trace *trace, const struct collector *collector,
                  struct tuple_store *store);
