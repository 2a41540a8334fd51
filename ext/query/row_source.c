#include "ext/query/row_source.h"

#include "decoder/base/cancellation.h"

enum { FILTER_WINDOW = 4096 };

void *row_source_new(size_t size, const struct filter *filter,
                     bool (*next)(struct row_source *source, struct part *part),
                     void (*release)(struct row_source *source)) {
    struct row_source *source = allocate(1, size);
    if (source)
        *source = (struct row_source){.next = next, .release = release, .filter = filter};
    return source;
}

void row_source_free(struct row_source *source) {
    if (!source)
        return;
    source->release(source);
    vector_free(&source->passed);
    free(source);
}

static bool filter_pending(struct row_source *source, struct part *part) {
    struct part window = source->pending;
    size_t count = MIN(window.end - window.first, FILTER_WINDOW);
    if (source->descending)
        source->pending.end = window.first = window.end - count;
    else
        source->pending.first = window.end = window.first + count;
    if (!vector_reserve(&source->passed, count))
        return false;
    *part = (struct part){window.batch,
                          window.view,
                          source->passed.items,
                          0,
                          filter_part(source->filter, &window, source->passed.items),
                          true};
    return !failed();
}

bool row_source_next(struct row_source *source, struct part *part) {
    do {
        if (source->pending.first == source->pending.end) {
            if (!source->next(source, part))
                return false;
            if (!part->is_filtered && source->filter && source->filter->count)
                source->pending = *part;
        }
        if (source->pending.first < source->pending.end && !filter_pending(source, part))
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

struct list_source {
    struct row_source base;
    struct list_batch list;
    uint64_t first_rowid;
    bool (*fill)(struct list_batch *list);
};

static bool next_list(struct row_source *base, struct part *part) {
    struct list_source *source = (struct list_source *)base;
    source->list.rows.count = source->list.batch.count = 0;
    if (!source->fill(&source->list) || failed())
        return false;
    // By the table's own place where it keeps one, since a filter may make it skip steps.
    const size_t *at = source->list.at;
    source->list.batch.first_rowid =
        (int64_t)(hash_mix(hash_mix(source->first_rowid, at[0] ? at[0] : source->list.step), at[1]) >> 2);
    source->list.step++;
    *part = (struct part){.batch = &source->list.batch, .end = source->list.batch.count};
    return true;
}

static void release_list(struct row_source *base) {
    struct list_batch *list = &((struct list_source *)base)->list;
    vector_free(&list->rows);
    vector_free(&list->batch.scratch);
}

struct row_source *list_source(const struct request *request, bool (*fill)(struct list_batch *list)) {
    struct list_source *source = row_source_new(sizeof *source, &request->filter, next_list, release_list);
    if (!source)
        return NULL;
    source->list.request = request;
    source->first_rowid = (uint64_t)first_rowid_of(request);
    source->fill = fill;
    return &source->base;
}

struct input *list_input(const struct list_batch *list) {
    return list->step < list->request->trace->inputs.count ? list->request->trace->inputs.items[list->step]
                                                           : NULL;
}
