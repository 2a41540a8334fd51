// Allocation that reports failure through error.h.
#pragma once

#include "decoder/base/error.h"
#include "decoder/base/numbers.h"

#include <stdlib.h>
#include <string.h>

// Zeroed.
void *allocate(size_t count, size_t size);
#define NEW(type) ((type *)allocate(1, sizeof(type)))

void *allocate_uninitialised(size_t size);
// Leaves `memory` as it was on failure.
void *reallocate(void *memory, size_t count, size_t size);
