// Growing arrays. A zeroed vector is empty.
#pragma once

#include "decoder/base/allocate.h"

#define VECTOR(type)                                                                                         \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

bool vector_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

#define vector_reserve(vector, extra)                                                                        \
    ((vector)->capacity - (vector)->count >= (extra) ||                                                      \
     vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count + (extra), sizeof *(vector)->items))
#define vector_push(vector, ...)                                                                             \
    (vector_reserve(vector, 1) && ((vector)->items[(vector)->count++] = (__VA_ARGS__), true))
#define vector_last(vector) (&(vector)->items[(vector)->count - 1])
#define vector_bytes(vector) ((vector)->capacity * sizeof *(vector)->items)
#define vector_free(vector)                                                                                  \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)
#define vector_sort(vector, compare)                                                                         \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare) : (void)0)
#define FOR_EACH(item, vector)                                                                               \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                               \
         item && item < (vector)->items + (vector)->count; item++)

typedef VECTOR(uint8_t) byte_vector;
bool bytes_append(byte_vector *bytes, const void *data, size_t size);
