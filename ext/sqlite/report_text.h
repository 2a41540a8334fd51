// Fills in the places that a report's SQL marks with @, which depend on its arguments and its trace.
// docs/reports.md lists them.
#pragma once

#include "ext/query/common_filter.h"

// What the SQL is for.
struct report_context {
    const struct trace *trace;
    struct cell filters[FILTER_COUNT];
};

// The caller frees the result with sqlite3_free. NULL on failure.
char *expand_report_text(const char *sql, const struct report_context *context);
