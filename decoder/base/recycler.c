#include "decoder/base/recycler.h"

#define SMALL_BUFFER (32 * KIB)

// The smallest that is large enough and at most twice that. NULL if there is none.
static byte_vector *best_spare(struct recycler *recycler, size_t size) {
    byte_vector *best = NULL;
    for (size_t i = 0; i < recycler->count; i++) {
        byte_vector *spare = &recycler->spares[i];
        bool fits = spare->capacity >= size && spare->capacity / 2 <= size;
        if (fits && (!best || spare->capacity < best->capacity))
            best = spare;
    }
    return best;
}

// Empty if none fits.
static byte_vector take_spare(struct recycler *recycler, size_t size) {
    byte_vector taken = {0};
    pthread_mutex_lock(&recycler->lock);
    byte_vector *best = best_spare(recycler, size);
    if (best) {
        taken = *best;
        *best = recycler->spares[--recycler->count];
        recycler->held -= taken.capacity;
    }
    pthread_mutex_unlock(&recycler->lock);
    return taken;
}

bool recycler_take(struct recycler *recycler, void *items_pointer, size_t *capacity, size_t needed,
                   size_t item_size) {
    size_t size = MAX(needed, 1) * item_size;
    byte_vector buffer = take_spare(recycler, size);
    // Some slack, so that the next piece is likely to fit too.
    if (!buffer.items && !vector_reserve(&buffer, size + size / 8))
        return false;
    memcpy(items_pointer, &buffer.items, sizeof buffer.items);
    *capacity = buffer.capacity / item_size;
    return true;
}

static void drop_oldest(struct recycler *recycler) {
    recycler->held -= recycler->spares[0].capacity;
    free(recycler->spares[0].items);
    recycler->count--;
    memmove(recycler->spares, recycler->spares + 1, recycler->count * sizeof(byte_vector));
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
