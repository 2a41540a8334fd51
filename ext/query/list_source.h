// Rows of one size that a table makes itself, a batch at a time.
#pragma once

#include "ext/query/row_source.h"

// The current batch of such rows.
struct list_batch {
    struct batch batch;
    const struct request *request;
    byte_vector rows;
    size_t step;  // how many batches came before
    size_t at[2]; // for the table to keep its place in
};

#define LIST_ROW(type) ((type *)((struct list_batch *)batch)->rows.items + index)
#define list_add(list, ...)                                                                                  \
    (bytes_append(&(list)->rows, &(__VA_ARGS__), sizeof(__typeof__(__VA_ARGS__))) && ++(list)->batch.count)

// `fill` adds the next rows, perhaps none, and returns false at the end or on failure.
struct row_source *list_source(const struct request *request, bool (*fill)(struct list_batch *list));
// For a `fill` that takes one recording a step; NULL after the last.
struct input *list_input(const struct list_batch *list);
