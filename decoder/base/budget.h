// The share of the memory option that queries may hold on to: sorted runs, join indexes and cached batches.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

// In bytes. `untrimmed` have been released since the heap was last trimmed.
struct budget {
    size_t limit;
    atomic_size_t used, untrimmed;
};

bool budget_take(struct budget *budget, size_t bytes);
// Call it after freeing the memory. `budget` may be NULL when `bytes` is 0.
void budget_release(struct budget *budget, size_t bytes);
