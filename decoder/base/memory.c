#include "decoder/base/memory.h"

#include <errno.h>
#include <stdio.h>

struct arena_block {
    struct arena_block *older;
    uint64_t data[];
};

// malloc can set ENOMEM on its way to success, which would be taken for a failure in some library.
static void *checked(void *memory, int errno_before) {
    if (memory)
        errno = errno_before;
    else
        fail_memory();
    return memory;
}

void *allocate(size_t count, size_t size) {
    int errno_before = errno;
    return checked(calloc(MAX(count, 1), size), errno_before);
}

bool has_headroom(size_t bytes) {
    int errno_before = errno;
    void *volatile probe = checked(malloc(bytes), errno_before);
    bool has_room = probe != NULL;
    free(probe);
    return has_room;
}

char *text_copy(const char *text) {
    return text_format("%s", text);
}

__attribute__((format(printf, 2, 0))) static bool bytes_format_list(byte_vector *bytes, const char *format,
                                                                    va_list arguments) {
    if (!vector_reserve(bytes, 1))
        return false;
    va_list first_try;
    va_copy(first_try, arguments);
    size_t room = bytes->capacity - bytes->count;
    int length = vsnprintf((char *)bytes->items + bytes->count, room, format, first_try);
    va_end(first_try);
    if (length < 0 || !vector_reserve(bytes, (size_t)length + 1)) {
        bytes->items[bytes->count] = 0;
        return fail_memory();
    }
    if ((size_t)length >= room)
        vsnprintf((char *)bytes->items + bytes->count, (size_t)length + 1, format, arguments);
    bytes->count += (size_t)length;
    return true;
}

char *text_format(const char *format, ...) {
    byte_vector text = {0};
    va_list arguments;
    va_start(arguments, format);
    if (!bytes_format_list(&text, format, arguments))
        vector_free(&text);
    va_end(arguments);
    return (char *)text.items;
}

bool vector_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size) {
    size_t grown = MAX(MAX(needed, 4), *capacity * 2);
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    int errno_before = errno;
    items = checked(reallocarray(items, grown, item_size), errno_before);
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

bool bytes_format(byte_vector *bytes, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool ok = bytes_format_list(bytes, format, arguments);
    va_end(arguments);
    return ok;
}

void *arena_allocate(struct arena *arena, size_t size) {
    size = (size + 7) & ~(size_t)7;
    if (!arena->newest || size > arena->capacity - arena->used) {
        size_t capacity = MAX(size, MIN(arena->total + 512, 256 * KIB));
        struct arena_block *block = allocate(1, sizeof *block + capacity);
        if (!block)
            return NULL;
        block->older = arena->newest;
        *arena = (struct arena){.newest = block, .capacity = capacity, .total = arena->total + capacity};
    }
    arena->used += size;
    return (char *)arena->newest->data + arena->used - size;
}

char *arena_text(struct arena *arena, const char *text, size_t limit) {
    size_t length = limit ? strnlen(text, MIN(limit, PTRDIFF_MAX)) : 0;
    char *copy = arena_allocate(arena, length + 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

char *arena_format(struct arena *arena, const char *format, ...) {
    byte_vector text = {0};
    va_list arguments;
    va_start(arguments, format);
    bool ok = bytes_format_list(&text, format, arguments);
    va_end(arguments);
    char *copy = ok ? arena_text(arena, (char *)text.items, text.count) : NULL;
    vector_free(&text);
    return copy;
}

void arena_free(struct arena *arena) {
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    *arena = (struct arena){0};
}
