#include "ext/query/list_source.h"

// Calls a table's `fill` for each batch.
struct list_source {
    struct row_source base;
    struct list_batch list;
    bool (*fill)(struct list_batch *list);
};

// By the table's own place where it keeps one, since a filter may make it skip steps.
static int64_t first_rowid_of(const struct list_batch *list) {
    size_t place = list->at[0] ? list->at[0] : list->step;
    return (int64_t)(hash_mix(hash_mix(0, place), list->at[1]) >> 2);
}

static bool next(struct row_source *base, struct part *part) {
    struct list_source *source = (struct list_source *)base;
    struct list_batch *list = &source->list;
    list->rows.count = list->batch.count = 0;
    if (!source->fill(list) || failed())
        return false;
    list->batch.first_rowid = first_rowid_of(list);
    list->step++;
    *part = (struct part){.batch = &list->batch, .end = list->batch.count};
    return true;
}

static void release(struct row_source *base) {
    struct list_batch *list = &((struct list_source *)base)->list;
    vector_free(&list->rows);
    vector_free(&list->batch.scratch);
}

struct row_source *list_source(const struct request *request, bool (*fill)(struct list_batch *list)) {
    struct list_source *source = row_source_new(sizeof *source, &request->filter, next, release);
    if (!source)
        return NULL;
    source->list.request = request;
    source->fill = fill;
    return &source->base;
}

struct input *list_input(const struct list_batch *list) {
    return list->step < list->request->trace->inputs.count ? list->request->trace->inputs.items[list->step]
                                                           : NULL;
}
