// The share of the memory option that queries may hold on to: sorted runs, join indexes and cached batches.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct budget {
    size_t limit;
    atomic_size_t used;
};

static inline void budget_return(struct budget *budget, size_t bytes) {
    atomic_fetch_sub(&budget->used, bytes);
}

static inline bool budget_take(struct budget *budget, size_t bytes) {
    if (atomic_fetch_add(&budget->used, bytes) + bytes <= budget->limit)
        return true;
    budget_return(budget, bytes);
    return false;
}
