#pragma once

#include "decoder/base/text.h"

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
