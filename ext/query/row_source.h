// A row source hands out rows a part at a time. They come from a table's pieces, from its `open`, or from
// tuples.
#pragma once

#include "ext/query/request.h"

// Each kind of row source has a struct that starts with this.
struct row_source {
    // False at the end and on failure. The part lasts until the next call.
    bool (*next)(struct row_source *source, struct part *part);
    void (*release)(struct row_source *source);
    const struct filter *filter; // for parts that are not filtered yet
    bool descending;             // parts are to be read backwards
    struct part pending;
    VECTOR(uint32_t) passed;
};

// `size` is that of the struct that starts with the row source.
void *row_source_new(size_t size, const struct filter *filter,
                     bool (*next)(struct row_source *source, struct part *part),
                     void (*release)(struct row_source *source));
// The next rows that pass the filter; never none.
bool row_source_next(struct row_source *source, struct part *part);
void row_source_free(struct row_source *source);
