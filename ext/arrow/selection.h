// Columns and filters of one table, from which any number of streams can be read.
#pragma once

#include "decoder/base/arena.h"
#include "ext/query/request.h"

// armtrace/_arrow.py mirrors this enum and the two structs after it.
enum condition_kind { CONDITION_INTEGERS, CONDITION_TEXTS, CONDITION_WITHIN, CONDITION_OUTSIDE };

// What one column must hold, or the value of a parameter.
struct condition {
    const char *column;
    const int64_t *values; // integers, addresses of strings, or a range's first and last
    size_t count;
    enum condition_kind kind;
    bool accepts_null;
};

// What the caller asks for.
struct selection_description {
    const char *table;
    const char *const *columns; // NULL for those of SELECT *
    size_t column_count;
    const struct condition *conditions;
    size_t condition_count;
};

// It does not change once made, so any thread may use it.
struct arrow_selection {
    atomic_size_t references;
    struct request request;
    VECTOR(const struct column *) columns;
    struct arena arena; // the conditions' values
};

// Takes over a reference to the trace, also on failure.
struct arrow_selection *selection_new(struct trace *trace, const struct selection_description *description);
void selection_release(struct arrow_selection *selection);
