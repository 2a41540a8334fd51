// Keeps a few large buffers for reuse. Freed to malloc, they would go back to the kernel and be faulted in
// again for every piece, which costs as much as decoding it.
#pragma once

#include "decoder/base/vector.h"

#include <pthread.h>

// The spare buffers, oldest first.
struct recycler {
    pthread_mutex_t lock;
    size_t limit, held; // bytes
    size_t count;
    byte_vector spares[256];
};

bool recycler_take(struct recycler *recycler, void *items_pointer, size_t *capacity, size_t needed,
                   size_t item_size);
void recycler_give(struct recycler *recycler, void *items, size_t bytes);
void recycler_empty(struct recycler *recycler);
// A failure to shrink is harmless.
void shrink_items(void *items_pointer, size_t *capacity, size_t count, size_t item_size);

// Gives an empty vector room for `needed` items, not zeroed.
#define vector_borrow(recycler, vector, needed)                                                              \
    recycler_take(recycler, &(vector)->items, &(vector)->capacity, needed, sizeof *(vector)->items)
#define vector_return(recycler, vector)                                                                      \
    (recycler_give(recycler, (vector)->items, vector_bytes(vector)), (vector)->items = NULL,                 \
     (vector)->count = (vector)->capacity = 0)
#define vector_shrink(vector)                                                                                \
    shrink_items(&(vector)->items, &(vector)->capacity, (vector)->count, sizeof *(vector)->items)
