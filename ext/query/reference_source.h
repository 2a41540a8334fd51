// Rows by reference, for tuples that would be too wide to hold them.
#pragma once

#include "ext/query/row_source.h"

// For each tuple of `positions`, which has `position_column` among its keys, gives the row from the request's
// cache. Takes over `positions`, which is NULL after a failure.
struct row_source *reference_source(const struct request *request, const struct filter *filter,
                                    struct row_source *positions);
