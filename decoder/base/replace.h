// Writes a file so that it changes only if all of the writing succeeds.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Refuses anything but a regular file or a new name. A link is followed, and its target replaced.
struct replacement *replacement_start(const char *path);
bool replacement_write(struct replacement *replacement, const void *data, size_t size);
// Puts the new file in place if `keep`, else removes it. Frees `replacement`, and returns whether it was
// kept.
bool replacement_finish(struct replacement *replacement, bool keep);
