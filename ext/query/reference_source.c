#include "ext/query/reference_source.h"

#include "ext/query/batch_cache.h"

// Hands out one row at a time, and holds its batch meanwhile.
struct reference_source {
    struct row_source base;
    const struct request *request;
    struct row_source *positions;
    struct part unread;
    struct batch *held;
};

static struct batch *fetch(const struct request *request, uint64_t slot) {
    const struct input *input = trace_input_with_slot(request->trace, slot);
    const struct stream *stream = input_stream_with_slot(input, request->table->source->kind, slot);
    size_t piece = slot - stream->first_slot;
    struct batch *batch = batch_cache_find(request->cache, stream, piece);
    return batch ? batch : batch_cache_add(request->cache, request_decode(request, stream, piece));
}

static void let_go(struct reference_source *source) {
    if (source->held)
        batch_cache_release(source->request->cache, source->held);
    source->held = NULL;
}

static bool next(struct row_source *base, struct part *part) {
    struct reference_source *source = (struct reference_source *)base;
    struct part *unread = &source->unread;
    let_go(source);
    if (unread->first == unread->end && !row_source_next(source->positions, unread))
        return false;
    size_t tuple = part_row(unread, unread->first++);
    uint64_t position =
        (uint64_t)part_read_one(&source->request->filter.reader, unread, &position_column, tuple).value;
    source->held = fetch(source->request, position >> SLOT_SHIFT);
    size_t row = (uint32_t)position;
    *part = (struct part){.batch = source->held, .first = row, .end = row + 1};
    return source->held != NULL;
}

static void release(struct row_source *base) {
    struct reference_source *source = (struct reference_source *)base;
    let_go(source);
    row_source_free(source->positions);
}

struct row_source *reference_source(const struct request *request, const struct filter *filter,
                                    struct row_source *positions) {
    struct reference_source *source =
        positions ? row_source_new(sizeof *source, filter, next, release) : NULL;
    if (!source) {
        row_source_free(positions);
        return NULL;
    }
    source->request = request;
    source->positions = positions;
    return &source->base;
}
