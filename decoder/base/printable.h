// Names from recordings and binaries are arbitrary bytes. What users see of them is valid UTF-8 without
// control characters: each byte that is neither is written as \xNN, which keeps different names different.
#pragma once

#include "decoder/base/arena.h"

// The size of the printable character that `bytes` start with, or 0.
size_t printable_size(const uint8_t *bytes, size_t available);
bool is_printable(const char *text);

// Copies up to the first NUL or `limit` bytes.
char *arena_printable(struct arena *arena, const char *text, size_t limit);
// For messages, which cannot grow: such bytes become '?'.
void make_printable(char *text);
