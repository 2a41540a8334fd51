// Decodes a table's pieces on the workers, which also apply the filter.
#pragma once

#include "ext/query/row_source.h"

// In the request's order. Time order needs is_in_time_order.
struct row_source *scan_source(const struct request *request);

// All of a request's rows, in the table's own order.
static inline struct row_source *table_source(const struct request *request) {
    return request->table->open ? request->table->open(request) : scan_source(request);
}
