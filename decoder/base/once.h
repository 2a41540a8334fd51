// Lazy loading that any thread may trigger. A zeroed `once` has not run.
#pragma once

#include "decoder/base/error.h"

#include <pthread.h>
#include <stdatomic.h>

// Whether something has been loaded.
struct once {
    atomic_bool done;
    pthread_mutex_t lock;
};

// A `load` that fails must undo its work, because the next caller runs it again.
static inline bool run_once(struct once *once, bool (*load)(void *subject), void *subject) {
    if (atomic_load_explicit(&once->done, memory_order_acquire))
        return true;
    pthread_mutex_lock(&once->lock);
    bool ok = once->done || (!failed() && load(subject));
    atomic_store_explicit(&once->done, ok, memory_order_release);
    pthread_mutex_unlock(&once->lock);
    return ok;
}
