// Builds a summary table's description from that of the plain table whose rows it adds up.
#pragma once

#include "ext/tables/common.h"

// A summary table, with room for its columns.
struct summary_plan {
    struct table *table;
    struct column *columns; // MAX_COLUMNS of them
    const struct table *base;
    const char *const *borrowed; // the base's columns that are dimensions, besides who and where; NULL-ended
    const struct column *own;    // further dimensions, then the measures, the most used first
    size_t own_count;
    const char *scale; // the name of the measure that SCALED ones count, if there are any
};

bool summary_complete(const struct summary_plan *plan);

#define ROW_COUNT_MEASURE(column, text)                                                                      \
    { .name = #column, .description = text, .type = COLUMN_INTEGER, .flags = MEASURE | IS_ROW_COUNT }

// A page of this size is the least that Linux uses on any of the machines.
enum { DATA_PAGE_SIZE = 4096 };
