// Rows that are stored as tuples.
#pragma once

#include "ext/query/row_source.h"

// Hands out tuples `next` to `end` of a store.
struct tuple_source {
    struct row_source base;
    const struct tuple_store *store;
    const struct tuple_view *view; // without one, the table's own accessors read the tuples
    size_t next, end;
    struct tuple_batch *batch;
    word_vector buffer;
    struct tuple_store own_store; // for a row source that is the store's only reader
};

// `batch_size` is that of the struct that starts with the tuple_batch.
struct tuple_source *tuple_source_new(const struct filter *filter, const struct tuple_view *view,
                                      size_t batch_size);
// Makes it hand out all of its own store. After a failure, frees it and returns NULL.
struct row_source *tuple_source_of_own_store(struct tuple_source *source);
