#include "decoder/stream/stream.h"

void *batch_new(size_t size, const struct stream *stream, size_t piece,
                void (*destroy)(struct batch *batch)) {
    struct batch *batch = allocate(1, size);
    if (batch)
        *batch = (struct batch){.stream = stream, .piece = piece, .bytes = size, .destroy = destroy};
    return batch;
}

void batch_free(struct batch *batch) {
    if (!batch)
        return;
    if (batch->destroy)
        batch->destroy(batch);
    notes_free(&batch->notes);
    vector_free(&batch->scratch);
    free(batch);
}

struct batch *batch_finish(struct batch *batch) {
    if (!failed())
        return batch;
    batch_free(batch);
    return NULL;
}

const struct stream *input_stream_with_slot(const struct input *input, enum source_kind kind, uint64_t slot) {
    const struct stream *streams = input->streams[kind].items;
    size_t after = PARTITION_POINT(i, 0, input->streams[kind].count, streams[i].first_slot <= slot);
    return after ? &streams[after - 1] : NULL;
}
