#include "ext/query/tuple_source.h"

enum { TUPLES_AT_A_TIME = 256 };

static bool next(struct row_source *base, struct part *part) {
    struct tuple_source *source = (struct tuple_source *)base;
    size_t count = MIN(source->end - source->next, TUPLES_AT_A_TIME);
    source->batch->tuples =
        count ? tuple_store_read(source->store, source->next, count, &source->buffer) : NULL;
    source->batch->width = tuple_width(&source->store->layout);
    source->batch->batch.first_rowid += (int64_t)source->batch->batch.count;
    source->batch->batch.count = count;
    source->next += count;
    *part = (struct part){.batch = &source->batch->batch, .view = source->view, .end = count};
    return source->batch->tuples != NULL;
}

static void release(struct row_source *base) {
    struct tuple_source *source = (struct tuple_source *)base;
    vector_free(&source->batch->batch.scratch);
    vector_free(&source->buffer);
    if (source->own_store.budget)
        tuple_store_free(&source->own_store);
}

struct tuple_source *tuple_source_new(const struct filter *filter, const struct tuple_view *view,
                                      size_t batch_size) {
    struct tuple_source *source = row_source_new(sizeof *source + batch_size, filter, next, release);
    if (!source)
        return NULL;
    source->store = &source->own_store;
    source->view = view;
    source->batch = (struct tuple_batch *)(source + 1);
    return source;
}

struct row_source *tuple_source_of_own_store(struct tuple_source *source) {
    if (failed()) {
        row_source_free(&source->base);
        return NULL;
    }
    source->end = source->own_store.count;
    return &source->base;
}
