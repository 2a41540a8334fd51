// The threads that one trace's work runs on. They start as work appears and end at worker_pool_rest, so an
// idle connection has none.
#pragma once

#include "decoder/base/allocate.h"

enum { MAX_THREADS = 256 };

// Something that has tasks for the workers. The pool's lock guards it.
struct work_offer {
    // Runs one task if there is one for that worker. Called, and returns, with the pool locked.
    bool (*run_one)(struct work_offer *offer, unsigned worker);
    struct work_offer *next;
};

// `threads` includes whichever thread offers the work, which is worker 0 of its own offer.
struct worker_pool *worker_pool_new(unsigned threads);
unsigned worker_pool_threads(const struct worker_pool *pool);
// Ends the threads, unless work is on offer.
void worker_pool_rest(struct worker_pool *pool);
void worker_pool_free(struct worker_pool *pool);

// A forked child has none of the workers. This forgets them and their offers, and returns a number that
// changes whenever it does.
unsigned worker_pool_generation(struct worker_pool *pool);

void worker_pool_lock(struct worker_pool *pool);
void worker_pool_unlock(struct worker_pool *pool);

// The rest need the lock.
void worker_pool_offer(struct worker_pool *pool, struct work_offer *offer);
void worker_pool_withdraw(struct worker_pool *pool, struct work_offer *offer);
// Wakes the workers, and starts more until `threads` can be at work.
bool worker_pool_wake(struct worker_pool *pool, unsigned threads);
// Waits until a worker finishes some task, or for a few milliseconds.
void worker_pool_await_task(struct worker_pool *pool);
