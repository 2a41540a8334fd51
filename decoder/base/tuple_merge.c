// Merges sorted stores through a heap of their first unread tuples.
#include "decoder/base/tuples.h"
#include "decoder/base/watch.h"

#define READ_BUFFER_SIZE (32 * KIB)

struct run_reader {
    const struct tuple_store *store;
    size_t next;
    const uint64_t *tuple, *end;
    word_vector buffer;
};

struct merger {
    const struct tuple_layout *layout;
    struct run_reader **heap;
    size_t count;
};

// False at the run's end, or on failure.
static bool advance(struct run_reader *reader, size_t width) {
    if (reader->tuple && (reader->tuple += width) < reader->end)
        return true;
    size_t count = MIN(reader->store->count - reader->next, READ_BUFFER_SIZE / sizeof(uint64_t) / width);
    reader->tuple =
        count && keep_going() ? tuple_store_read(reader->store, reader->next, count, &reader->buffer) : NULL;
    reader->end = reader->tuple ? reader->tuple + count * width : NULL;
    reader->next += count;
    return reader->tuple != NULL;
}

static bool precedes(const struct merger *merger, const struct run_reader *a, const struct run_reader *b) {
    return tuple_compare(merger->layout, 0, merger->layout->keys, a->tuple, b->tuple) < 0;
}

static void sift_down(struct merger *merger, size_t at) {
    struct run_reader *moving = merger->heap[at];
    for (size_t child; (child = 2 * at + 1) < merger->count; at = child) {
        child += child + 1 < merger->count && precedes(merger, merger->heap[child + 1], merger->heap[child]);
        if (!precedes(merger, merger->heap[child], moving))
            break;
        merger->heap[at] = merger->heap[child];
    }
    merger->heap[at] = moving;
}

static bool drain(struct merger *merger, struct tuple_store *merged) {
    size_t width = tuple_width(merger->layout);
    uint64_t pending[MAX_TUPLE_WIDTH];
    for (size_t at = merger->count / 2; at-- > 0;)
        sift_down(merger, at);
    while (merger->count) {
        memcpy(pending, merger->heap[0]->tuple, width * sizeof *pending);
        for (;;) {
            if (!advance(merger->heap[0], width)) {
                if (failed())
                    return false;
                merger->heap[0] = merger->heap[--merger->count];
            }
            sift_down(merger, 0);
            if (!merger->count ||
                tuple_compare(merger->layout, 0, merger->layout->keys, pending, merger->heap[0]->tuple) != 0)
                break;
            tuple_absorb(merger->layout, pending, merger->heap[0]->tuple);
        }
        if (!tuple_store_append(merged, pending))
            return false;
    }
    return tuple_store_finish(merged);
}

bool tuple_merge(const struct tuple_store *runs, size_t count, struct tuple_store *merged) {
    struct run_reader *readers = allocate(count, sizeof *readers);
    struct merger merger = {&merged->layout, allocate(count, sizeof(struct run_reader *)), 0};
    for (size_t i = 0; readers && merger.heap && i < count; i++) {
        readers[i].store = &runs[i];
        if (advance(&readers[i], tuple_width(merger.layout)))
            merger.heap[merger.count++] = &readers[i];
    }
    bool ok = readers && merger.heap && !failed() && drain(&merger, merged);
    for (size_t i = 0; readers && i < count; i++)
        vector_free(&readers[i].buffer);
    free(readers);
    free(merger.heap);
    return ok;
}
