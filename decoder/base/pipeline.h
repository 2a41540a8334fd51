// Runs tasks on worker threads and hands them back in the order in which they were planned. Read-ahead starts
// at one task and is bounded. Workers start only when there is enough to do and end with the pipeline, so an
// idle connection has no threads.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MAX_THREADS = 64 };

enum task_plan { TASK_NONE_LEFT, TASK_TO_RUN, TASK_READY };

struct job {
    void *context;
    size_t task_size;
    unsigned threads;    // the caller's thread included, as worker 0
    unsigned per_thread; // read-ahead
    bool eager;          // all tasks will be wanted, so start at full width
    // Fills in a zeroed task, on the caller's thread.
    enum task_plan (*plan)(void *context, void *task);
    bool (*run)(void *context, void *task, unsigned worker);
    // Releases a task that was planned but never handed back. Optional.
    void (*discard)(void *task);
};

struct pipeline *pipeline_new(struct job job);
// The next finished task, valid until the next call; NULL at the end or on failure.
void *pipeline_next(struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);

// Runs `run` for every index below `count`.
bool run_in_parallel(size_t count, unsigned threads, bool (*run)(void *context, size_t index), void *context);
