// Allocation that reports failure through error.h: single objects, growing arrays and arenas.
#pragma once

#include "decoder/base/error.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

// Zeroed.
void *allocate(size_t count, size_t size);
#define NEW(type) ((type *)allocate(1, sizeof(type)))

// For libraries that end the process when an allocation fails: checks that the calling thread can have
// `bytes` more, which its heap then has ready for them.
bool has_headroom(size_t bytes);

char *text_copy(const char *text);
__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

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

// The first index in [first, end) at which `is_before`, an expression of `index`, turns false.
#define PARTITION_POINT(index, first, end, is_before)                                                        \
    __extension__({                                                                                          \
        size_t low_ = (first), high_ = (end);                                                                \
        while (low_ < high_) {                                                                               \
            size_t index = low_ + (high_ - low_) / 2;                                                        \
            if (is_before)                                                                                   \
                low_ = index + 1;                                                                            \
            else                                                                                             \
                high_ = index;                                                                               \
        }                                                                                                    \
        low_;                                                                                                \
    })

typedef VECTOR(uint8_t) byte_vector;
bool bytes_append(byte_vector *bytes, const void *data, size_t size);
// Keeps a NUL after the last byte, so that `items` is a C string.
__attribute__((format(printf, 2, 3))) bool bytes_format(byte_vector *bytes, const char *format, ...);

// Zeroed objects that are freed together. A zeroed arena is empty.
struct arena {
    struct arena_block *newest;
    size_t used, capacity, total;
};

void *arena_allocate(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type) ((type *)arena_allocate(arena, sizeof(type)))
// Copies up to the first NUL or `limit` bytes.
char *arena_text(struct arena *arena, const char *text, size_t limit);
__attribute__((format(printf, 2, 3))) char *arena_format(struct arena *arena, const char *format, ...);
void arena_free(struct arena *arena);
