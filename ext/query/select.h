// Runs a request from C, as the exports do.
#pragma once

#include "ext/query/query.h"

enum { MAX_SELECTED = 16 };

// Takes one row's cells, in the order of the names. False stops the rows; that is a failure only if it
// records one.
typedef bool row_visitor(void *context, const struct cell *cells);

// `names` is a NULL-ended list of columns, none of them transient. A summary is added up by those columns and
// by any that the request filters on.
bool select_each(const struct request *request, const char *const *names, row_visitor *visit, void *context);
