#include "decoder/base/pipeline.h"

#include "decoder/base/cancellation.h"

#include <stdatomic.h>

enum { TASKS_BEFORE_WORKERS = 4, EAGER_TASKS_BEFORE_WORKERS = 2, INDEXES_PER_THREAD = 16 };

enum task_state { STATE_WAITING, STATE_RUNNING, STATE_DONE };

// Tasks are numbered from 0 and live in a ring: delivered <= claimed <= planned.
struct pipeline {
    struct work_offer offer;
    struct job job;
    unsigned generation; // the pool's, when the pipeline was made
    size_t delivered, claimed, planned, ring_size;
    size_t tasks_to_run, running;
    bool is_exhausted, uses_workers;
    atomic_bool is_stopping;
    struct error error; // of the first task that failed
    uint8_t *states;
    uint64_t tasks[];
};

// How a worker's task learns that its pipeline is stopping.
struct task_cancellation {
    struct cancellation base;
    struct pipeline *pipeline;
};

static void *task_at(struct pipeline *pipeline, size_t number) {
    return (char *)pipeline->tasks + number % pipeline->ring_size * pipeline->job.task_size;
}

static uint8_t *state_at(struct pipeline *pipeline, size_t number) {
    return &pipeline->states[number % pipeline->ring_size];
}

// Runs the oldest waiting task, if there is one. Called, and returns, with the pool locked.
static bool run_oldest(struct pipeline *pipeline, unsigned worker) {
    pipeline->claimed = MAX(pipeline->claimed, pipeline->delivered);
    while (pipeline->claimed < pipeline->planned && *state_at(pipeline, pipeline->claimed) != STATE_WAITING)
        pipeline->claimed++;
    if (pipeline->claimed == pipeline->planned)
        return false;
    size_t number = pipeline->claimed++;
    *state_at(pipeline, number) = STATE_RUNNING;
    pipeline->running++;

    worker_pool_unlock(pipeline->job.pool);
    bool ok = pipeline->job.run(pipeline->job.context, task_at(pipeline, number), worker) && !failed();
    worker_pool_lock(pipeline->job.pool);

    pipeline->running--;
    *state_at(pipeline, number) = STATE_DONE;
    if (!ok) {
        error_take(pipeline->is_stopping ? NULL : &pipeline->error);
        pipeline->is_stopping = true;
    }
    return true;
}

static bool is_stopping(struct cancellation *cancellation) {
    return ((struct task_cancellation *)cancellation)->pipeline->is_stopping;
}

static bool run_on_worker(struct work_offer *offer, unsigned worker) {
    struct pipeline *pipeline = (struct pipeline *)offer;
    if (!pipeline->uses_workers || pipeline->is_stopping)
        return false;
    struct task_cancellation cancellation = {.base.stop_requested = is_stopping, .pipeline = pipeline};
    cancellation_install(&cancellation.base);
    bool has_run = run_oldest(pipeline, worker);
    cancellation_install(NULL);
    return has_run;
}

struct pipeline *pipeline_new(struct job job) {
    job.task_size = (job.task_size + 7) & ~(size_t)7;
    size_t threads = worker_pool_threads(job.pool);
    size_t ring_size = threads > 1 ? threads * job.per_thread : 1;
    struct pipeline *pipeline = allocate_uninitialised(sizeof *pipeline + ring_size * (job.task_size + 1));
    if (!pipeline)
        return NULL;
    *pipeline = (struct pipeline){.offer.run_one = run_on_worker,
                                  .job = job,
                                  .generation = worker_pool_generation(job.pool),
                                  .ring_size = ring_size,
                                  .states = (uint8_t *)pipeline->tasks + ring_size * job.task_size};
    worker_pool_lock(job.pool);
    worker_pool_offer(job.pool, &pipeline->offer);
    worker_pool_unlock(job.pool);
    return pipeline;
}

static void plan_one(struct pipeline *pipeline) {
    void *task = memset(task_at(pipeline, pipeline->planned), 0, pipeline->job.task_size);
    enum task_plan plan = pipeline->job.plan(pipeline->job.context, task);
    pipeline->is_exhausted = plan == TASK_NONE_LEFT;
    if (pipeline->is_exhausted)
        return;
    pipeline->tasks_to_run += plan == TASK_TO_RUN;
    size_t threshold = pipeline->job.eager ? EAGER_TASKS_BEFORE_WORKERS : TASKS_BEFORE_WORKERS;

    worker_pool_lock(pipeline->job.pool);
    *state_at(pipeline, pipeline->planned++) = plan == TASK_READY ? STATE_DONE : STATE_WAITING;
    pipeline->uses_workers = pipeline->tasks_to_run >= threshold;
    if (pipeline->uses_workers && plan == TASK_TO_RUN)
        worker_pool_wake(pipeline->job.pool, (unsigned)(pipeline->planned - pipeline->delivered));
    worker_pool_unlock(pipeline->job.pool);
}

static bool plan_ahead(struct pipeline *pipeline) {
    size_t ahead =
        pipeline->job.eager ? pipeline->ring_size : MIN(pipeline->delivered + 1, pipeline->ring_size);
    while (!pipeline->is_exhausted && !failed() && pipeline->planned < pipeline->delivered + ahead)
        plan_one(pipeline);
    return !failed();
}

static bool is_from_before_fork(const struct pipeline *pipeline) {
    return pipeline->generation != worker_pool_generation(pipeline->job.pool);
}

// Returns the next task if it is done. Otherwise it helps with the work or waits a little, and returns NULL.
static void *try_to_deliver(struct pipeline *pipeline) {
    if (pipeline->is_stopping)
        fail_with(&pipeline->error);
    else if (*state_at(pipeline, pipeline->delivered) == STATE_DONE)
        return task_at(pipeline, pipeline->delivered++);
    else if (!run_oldest(pipeline, 0))
        worker_pool_await_task(pipeline->job.pool);
    return NULL;
}

void *pipeline_next(struct pipeline *pipeline) {
    if (is_from_before_fork(pipeline)) {
        fail("a query that was running at fork() cannot go on in the child");
        return NULL;
    }
    if (!plan_ahead(pipeline) || pipeline->delivered == pipeline->planned)
        return NULL;
    void *task = NULL;
    while (!task && !failed() && keep_going()) {
        worker_pool_lock(pipeline->job.pool);
        task = try_to_deliver(pipeline);
        worker_pool_unlock(pipeline->job.pool);
    }
    return task;
}

static void stop_workers(struct pipeline *pipeline) {
    struct worker_pool *pool = pipeline->job.pool;
    worker_pool_lock(pool);
    pipeline->is_stopping = true;
    while (pipeline->running)
        worker_pool_await_task(pool);
    worker_pool_withdraw(pool, &pipeline->offer);
    worker_pool_unlock(pool);
}

void pipeline_free(struct pipeline *pipeline) {
    if (!pipeline)
        return;
    if (!is_from_before_fork(pipeline))
        stop_workers(pipeline);
    else if (pipeline->uses_workers) // the tasks are in whatever state the lost workers left them
        return;
    for (size_t number = pipeline->delivered; pipeline->job.discard && number < pipeline->planned; number++)
        pipeline->job.discard(task_at(pipeline, number));
    free(pipeline);
}

// The job behind run_in_parallel.
struct loop {
    size_t next, count;
    bool (*run)(void *context, size_t index);
    void *context;
};

static enum task_plan plan_index(void *context, void *task) {
    struct loop *loop = context;
    *(size_t *)task = loop->next;
    return loop->next++ < loop->count ? TASK_TO_RUN : TASK_NONE_LEFT;
}

static bool run_index(void *context, void *task, unsigned worker) {
    (void)worker;
    struct loop *loop = context;
    return loop->run(loop->context, *(size_t *)task);
}

bool run_in_parallel(struct worker_pool *pool, size_t count, bool (*run)(void *context, size_t index),
                     void *context) {
    struct loop loop = {.count = count, .run = run, .context = context};
    struct pipeline *pipeline = pipeline_new((struct job){.context = &loop,
                                                          .task_size = sizeof(size_t),
                                                          .pool = pool,
                                                          .per_thread = INDEXES_PER_THREAD,
                                                          .eager = true,
                                                          .plan = plan_index,
                                                          .run = run_index});
    while (pipeline && pipeline_next(pipeline))
        continue;
    pipeline_free(pipeline);
    return !failed();
}
