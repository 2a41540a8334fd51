#include "decoder/base/tuples.h"

#define WRITE_BUFFER_WORDS (32 * KIB)

static bool flush(struct tuple_store *store) {
    if (!store->file && !(store->file = file_temporary()))
        return false;
    bool ok = file_append(store->file, store->words.items, store->words.count * sizeof(uint64_t));
    store->words.count = 0;
    if (store->charged) {
        vector_free(&store->words);
        budget_return(store->budget, store->charged);
        store->charged = 0;
    }
    return ok;
}

// Capacity is charged as it fills, since pages not yet written take no memory.
static bool make_room(struct tuple_store *store, size_t width) {
    size_t step = WRITE_BUFFER_WORDS * sizeof(uint64_t);
    if (!store->file && budget_take(store->budget, step))
        store->charged += step;
    else if (!flush(store))
        return false;
    return vector_reserve(&store->words, width);
}

bool tuple_store_append(struct tuple_store *store, const uint64_t *tuple) {
    size_t width = tuple_width(&store->layout);
    bool is_full = store->words.count + width > WRITE_BUFFER_WORDS + store->charged / sizeof(uint64_t);
    if (is_full ? !make_room(store, width) : !vector_reserve(&store->words, width))
        return false;
    for (size_t i = 0; i < width; i++)
        store->words.items[store->words.count + i] = tuple[i];
    store->words.count += width;
    store->count++;
    return true;
}

bool tuple_store_finish(struct tuple_store *store) {
    if (!store->file)
        return true;
    bool ok = flush(store);
    vector_free(&store->words);
    return ok;
}

const uint64_t *tuple_store_read(const struct tuple_store *store, size_t first, size_t count,
                                 word_vector *buffer) {
    size_t width = tuple_width(&store->layout);
    if (!store->file)
        return store->words.items + first * width;
    buffer->count = 0;
    bool ok =
        vector_reserve(buffer, count * width) && file_read(store->file, first * width * sizeof(uint64_t),
                                                           buffer->items, count * width * sizeof(uint64_t));
    return ok ? buffer->items : NULL;
}

void tuple_store_free(struct tuple_store *store) {
    if (store->charged)
        budget_return(store->budget, store->charged);
    vector_free(&store->words);
    file_close(store->file);
    *store = (struct tuple_store){0};
}
