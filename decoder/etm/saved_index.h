// Keeps the chunk index in a file. It is only a cache: anything but an exact match is rebuilt.
#pragma once

#include "decoder/etm/layout.h"

// Loads the index from `path`, or builds it and saves it there.
bool saved_index_use(const char *path, struct input *const *inputs, size_t input_count);
