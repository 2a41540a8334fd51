#include "decoder/base/arena.h"

// One allocation from the heap, which objects are cut from.
struct arena_block {
    struct arena_block *older;
    uint64_t data[];
};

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
