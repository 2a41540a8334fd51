// Runs tasks on a pool's workers and hands them back in the order in which they were planned. Read-ahead
// starts at one task and is bounded, and workers are called in only when there is enough to do.
#pragma once

#include "decoder/base/worker_pool.h"

enum task_plan { TASK_NONE_LEFT, TASK_TO_RUN, TASK_READY };

// What a pipeline is to do.
struct job {
    struct worker_pool *pool;
    void *context;
    size_t task_size;
    unsigned per_thread; // read-ahead
    bool eager;          // all tasks will be wanted, so start at full width
    // Fills in a zeroed task, on the caller's thread.
    enum task_plan (*plan)(void *context, void *task);
    // `worker` is below the pool's thread count, and no two tasks run with the same one at once.
    bool (*run)(void *context, void *task, unsigned worker);
    // Releases a task that was planned but never handed back. Optional.
    void (*discard)(void *task);
};

struct pipeline *pipeline_new(struct job job);
// The next finished task, valid until the next call; NULL at the end or on failure.
void *pipeline_next(struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);

// Runs `run` for every index below `count`.
bool run_in_parallel(struct worker_pool *pool, size_t count, bool (*run)(void *context, size_t index),
                     void *context);
