#include "ext/engine/feed.h"

enum { TUPLES_AT_A_TIME = 256 };

static bool next(struct feed *base, struct part *part) {
    struct tuple_feed *feed = (struct tuple_feed *)base;
    size_t count = MIN(feed->end - feed->next, TUPLES_AT_A_TIME);
    feed->batch->tuples = count ? tuple_store_read(feed->store, feed->next, count, &feed->buffer) : NULL;
    feed->batch->width = tuple_width(&feed->store->layout);
    feed->batch->batch.first_rowid += (int64_t)feed->batch->batch.count;
    feed->batch->batch.count = count;
    feed->next += count;
    *part = (struct part){.batch = &feed->batch->batch, .view = feed->view, .end = count};
    return feed->batch->tuples != NULL;
}

static void release(struct feed *base) {
    struct tuple_feed *feed = (struct tuple_feed *)base;
    vector_free(&feed->batch->batch.scratch);
    vector_free(&feed->buffer);
    if (feed->own_store.budget)
        tuple_store_free(&feed->own_store);
}

struct tuple_feed *tuple_feed_new(const struct filter *filter, const struct tuple_view *view,
                                  size_t batch_size) {
    struct tuple_feed *feed = feed_new(sizeof *feed + batch_size, filter, next, release);
    if (!feed)
        return NULL;
    feed->store = &feed->own_store;
    feed->view = view;
    feed->batch = (struct tuple_batch *)(feed + 1);
    return feed;
}
