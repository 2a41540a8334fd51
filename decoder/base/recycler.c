#include "decoder/base/recycler.h"

#define SMALL_BUFFER (32 * KIB)

bool recycler_take(struct recycler *recycler, void *items_pointer, size_t *capacity, size_t needed,
                   size_t item_size) {
    size_t size = MAX(needed, 1) * item_size;
    byte_vector buffer = {0}, *best = NULL;
    pthread_mutex_lock(&recycler->lock);
    for (byte_vector *spare = recycler->spares; spare < recycler->spares + recycler->count; spare++)
        if (spare->capacity >= size && spare->capacity / 2 <= size &&
            (!best || spare->capacity < best->capacity))
            best = spare;
    if (best) {
        buffer = *best;
        *best = recycler->spares[--recycler->count];
        recycler->held -= buffer.capacity;
    }
    pthread_mutex_unlock(&recycler->lock);
    // Some slack, so that the next piece is likely to fit too.
    if (!vector_reserve(&buffer, best ? size : size + size / 8))
        return false;
    memcpy(items_pointer, &buffer.items, sizeof buffer.items);
    *capacity = buffer.capacity / item_size;
    return true;
}

static void drop_oldest(struct recycler *recycler) {
    recycler->held -= recycler->spares[0].capacity;
    free(recycler->spares[0].items);
    memmove(recycler->spares, recycler->spares + 1, --recycler->count * sizeof(byte_vector));
}

void recycler_give(struct recycler *recycler, void *items, size_t bytes) {
    if (bytes < SMALL_BUFFER || bytes > recycler->limit) {
        free(items);
        return;
    }
    pthread_mutex_lock(&recycler->lock);
    while (recycler->count == COUNT_OF(recycler->spares) || recycler->held + bytes > recycler->limit)
        drop_oldest(recycler);
    recycler->spares[recycler->count++] = (byte_vector){.items = items, .capacity = bytes};
    recycler->held += bytes;
    pthread_mutex_unlock(&recycler->lock);
}

void recycler_empty(struct recycler *recycler) {
    while (recycler->count)
        drop_oldest(recycler);
}

void shrink_items(void *items_pointer, size_t *capacity, size_t count, size_t item_size) {
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = count && count < *capacity ? realloc(items, count * item_size) : NULL;
    if (items) {
        memcpy(items_pointer, &items, sizeof items);
        *capacity = count;
    }
}
