// A row source hands out rows a part at a time. They come from a table's pieces, from its `open`, or from
// tuples.
#pragma once

#include "ext/query/filter.h"

enum scan_order { ORDER_BY_ID, ORDER_BY_TIME };

// What a query asks of a table. It outlives the row source.
struct request {
    const struct table *table;
    struct trace *trace;
    struct cell parameters[MAX_PARAMETERS]; // by column
    struct filter filter;
    uint64_t used; // SQLite's colUsed
    unsigned wants;
    enum scan_order order;
    bool descending;
    struct batch_cache *cache; // set in joins
};

struct row_source {
    // False at the end and on failure. The part lasts until the next call.
    bool (*next)(struct row_source *source, struct part *part);
    void (*release)(struct row_source *source);
    const struct filter *filter; // for parts that are not filtered yet
    bool descending;             // parts are to be read backwards
    struct part pending;
    VECTOR(uint32_t) passed;
};

static inline bool request_uses(const struct request *request, size_t column) {
    return request->used >> MIN(column, LAST_USED_BIT) & 1;
}

// row_source.c. `size` is that of the struct that starts with the row source.
void *row_source_new(size_t size, const struct filter *filter,
                     bool (*next)(struct row_source *source, struct part *part),
                     void (*release)(struct row_source *source));
// The next rows that pass the filter; never none.
bool row_source_next(struct row_source *source, struct part *part);
void row_source_free(struct row_source *source);
int64_t first_rowid_of(const struct request *request);

// Rows of one size that a table makes itself, a batch at a time.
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

// tuple_source.c: tuples `first` to `end`. Without a view, the table's own accessors read them.
struct tuple_source {
    struct row_source base;
    const struct tuple_store *store;
    const struct tuple_view *view;
    size_t next, end;
    struct tuple_batch *batch;
    word_vector buffer;
    struct tuple_store own_store; // for a source that is the store's only reader
};

struct tuple_source *tuple_source_new(const struct filter *filter, const struct tuple_view *view,
                                      size_t batch_size);
