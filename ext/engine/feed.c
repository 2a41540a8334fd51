#include "ext/engine/feed.h"

#include "decoder/base/watch.h"

enum { FILTER_WINDOW = 4096 };

void *feed_new(size_t size, const struct filter *filter, bool (*next)(struct feed *feed, struct part *part),
               void (*release)(struct feed *feed)) {
    struct feed *feed = allocate(1, size);
    if (feed)
        *feed = (struct feed){.next = next, .release = release, .filter = filter};
    return feed;
}

void feed_free(struct feed *feed) {
    if (!feed)
        return;
    feed->release(feed);
    vector_free(&feed->passed);
    free(feed);
}

static bool filter_pending(struct feed *feed, struct part *part) {
    struct part window = feed->pending;
    size_t count = MIN(window.end - window.first, FILTER_WINDOW);
    if (feed->descending)
        feed->pending.end = window.first = window.end - count;
    else
        feed->pending.first = window.end = window.first + count;
    if (!vector_reserve(&feed->passed, count))
        return false;
    *part = (struct part){window.batch,
                          window.view,
                          feed->passed.items,
                          0,
                          filter_part(feed->filter, &window, feed->passed.items),
                          true};
    return !failed();
}

bool feed_next(struct feed *feed, struct part *part) {
    do {
        if (feed->pending.first == feed->pending.end) {
            if (!feed->next(feed, part))
                return false;
            if (!part->is_filtered && feed->filter && feed->filter->count)
                feed->pending = *part;
        }
        if (feed->pending.first < feed->pending.end && !filter_pending(feed, part))
            return false;
    } while (part->first == part->end && keep_going());
    return part->first < part->end;
}

// An OR plan drops rowids that it has seen, so they must differ between traces and between arguments.
int64_t first_rowid_of(const struct request *request) {
    uint64_t hash = hash_mix(0, request->trace ? request->trace->first_slot : 0);
    for (size_t i = 0; i < MAX_PARAMETERS; i++) {
        struct cell argument = request->parameters[i];
        if (argument.present && !(request->table->columns[i].flags & IS_TRACE))
            hash = hash_mix(hash + i, request->table->columns[i].type == COLUMN_TEXT
                                          ? hash_text(cell_text(argument))
                                          : (uint64_t)argument.value);
    }
    return (int64_t)(hash >> 2);
}

struct list_feed {
    struct feed feed;
    struct list_batch list;
    uint64_t first_rowid;
    bool (*fill)(struct list_batch *list);
};

static bool next_list(struct feed *base, struct part *part) {
    struct list_feed *feed = (struct list_feed *)base;
    feed->list.rows.count = feed->list.batch.count = 0;
    if (!feed->fill(&feed->list) || failed())
        return false;
    // By the table's own place where it keeps one, since a filter may make it skip steps.
    const size_t *at = feed->list.at;
    feed->list.batch.first_rowid =
        (int64_t)(hash_mix(hash_mix(feed->first_rowid, at[0] ? at[0] : feed->list.step), at[1]) >> 2);
    feed->list.step++;
    *part = (struct part){.batch = &feed->list.batch, .end = feed->list.batch.count};
    return true;
}

static void release_list(struct feed *base) {
    struct list_batch *list = &((struct list_feed *)base)->list;
    vector_free(&list->rows);
    vector_free(&list->batch.scratch);
}

struct feed *list_feed(const struct request *request, bool (*fill)(struct list_batch *list)) {
    struct list_feed *feed = feed_new(sizeof *feed, &request->filter, next_list, release_list);
    if (!feed)
        return NULL;
    feed->list.request = request;
    feed->first_rowid = (uint64_t)first_rowid_of(request);
    feed->fill = fill;
    return &feed->feed;
}

struct input *list_input(const struct list_batch *list) {
    return list->step < list->request->trace->inputs.count ? list->request->trace->inputs.items[list->step]
                                                           : NULL;
}
