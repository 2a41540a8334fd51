#include "decoder/base/vector.h"

bool vector_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size) {
    size_t grown = MAX(MAX(needed, 4), *capacity * 2);
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = reallocate(items, grown, item_size);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}

bool bytes_append(byte_vector *bytes, const void *data, size_t size) {
    if (size == 0)
        return true;
    if (!vector_reserve(bytes, size))
        return false;
    memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
    return true;
}
