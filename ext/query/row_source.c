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

// Filters the next stretch of the pending rows.
static bool filter_pending(struct row_source *source, struct part *part) {
    struct part window = source->pending;
    size_t count = MIN(window.end - window.first, FILTER_WINDOW);
    if (source->descending)
        source->pending.end = window.first = window.end - count;
    else
        source->pending.first = window.end = window.first + count;
    if (!vector_reserve(&source->passed, count))
        return false;
    *part = (struct part){.batch = window.batch,
                          .view = window.view,
                          .rows = source->passed.items,
                          .end = filter_part(source->filter, &window, source->passed.items),
                          .is_filtered = true};
    return !failed();
}

// The part may be empty.
static bool next_filtered(struct row_source *source, struct part *part) {
    if (source->pending.first < source->pending.end)
        return filter_pending(source, part);
    if (!source->next(source, part))
        return false;
    if (part->is_filtered || !source->filter || !source->filter->count || part->first == part->end)
        return true;
    source->pending = *part;
    return filter_pending(source, part);
}

bool row_source_next(struct row_source *source, struct part *part) {
    while (next_filtered(source, part)) {
        if (part->first < part->end)
            return true;
        if (!keep_going())
            return false;
    }
    return false;
}
