#include "decoder/base/budget.h"

#include <malloc.h>

bool budget_take(struct budget *budget, size_t bytes) {
    if (atomic_fetch_add(&budget->used, bytes) + bytes <= budget->limit)
        return true;
    atomic_fetch_sub(&budget->used, bytes);
    return false;
}

// Whoever takes the bytes next may be on another thread, or want another size, and so cannot reuse the holes.
// Every so often those go back to the system.
void budget_release(struct budget *budget, size_t bytes) {
    if (bytes == 0)
        return;
    if (atomic_fetch_add(&budget->untrimmed, bytes) + bytes > budget->limit / 8) {
        budget->untrimmed = 0;
        malloc_trim(0);
    }
    atomic_fetch_sub(&budget->used, bytes);
}
