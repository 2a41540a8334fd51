#include "decoder/base/pipeline.h"

#include "decoder/base/memory.h"
#include "decoder/base/watch.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { POLL_NS = 5 * 1000 * 1000, TASKS_BEFORE_THREADS = 4 };

enum slot_state { SLOT_WAITING, SLOT_RUNNING, SLOT_DONE };

struct worker {
    struct watch watch;
    struct pipeline *pipeline;
    pthread_t thread;
};

struct pipeline {
    struct job job;
    pthread_mutex_t lock;
    pthread_cond_t work_added, work_done;
    // Tasks are numbered from 0 and live in a ring: delivered <= claimed <= planned.
    size_t delivered, claimed, planned, ring_size, tasks_to_run;
    bool exhausted;
    atomic_bool stopping;
    struct error error;
    pid_t process;
    unsigned started;
    struct worker *workers;
    uint8_t *states;
    uint64_t tasks[];
};

static void *task_at(struct pipeline *pipeline, size_t number) {
    return (char *)pipeline->tasks + number % pipeline->ring_size * pipeline->job.task_size;
}

static uint8_t *state_at(struct pipeline *pipeline, size_t number) {
    return &pipeline->states[number % pipeline->ring_size];
}

struct pipeline *pipeline_new(struct job job) {
    job.task_size = (job.task_size + 7) & ~(size_t)7;
    size_t ring_size = job.threads > 1 ? (size_t)job.threads * job.per_thread : 1;
    struct pipeline *pipeline = allocate(1, sizeof *pipeline + ring_size * (job.task_size + 1));
    if (!pipeline)
        return NULL;
    pipeline->job = job;
    pipeline->ring_size = ring_size;
    pipeline->states = (uint8_t *)pipeline->tasks + ring_size * job.task_size;
    return pipeline;
}

// Runs the oldest waiting task, if there is one. Called, and returns, with the lock held.
static bool run_one(struct pipeline *pipeline, unsigned worker) {
    pipeline->claimed = MAX(pipeline->claimed, pipeline->delivered);
    while (pipeline->claimed < pipeline->planned && *state_at(pipeline, pipeline->claimed) != SLOT_WAITING)
        pipeline->claimed++;
    if (pipeline->claimed == pipeline->planned)
        return false;
    size_t number = pipeline->claimed++;
    *state_at(pipeline, number) = SLOT_RUNNING;
    pthread_mutex_unlock(&pipeline->lock);
    bool ok = pipeline->job.run(pipeline->job.context, task_at(pipeline, number), worker) && !failed();
    pthread_mutex_lock(&pipeline->lock);
    *state_at(pipeline, number) = SLOT_DONE;
    if (!ok) {
        error_take(pipeline->stopping ? NULL : &pipeline->error);
        pipeline->stopping = true;
    }
    pthread_cond_signal(&pipeline->work_done);
    return true;
}

static bool worker_should_stop(struct watch *watch) {
    return ((struct worker *)watch)->pipeline->stopping;
}

static void *work(void *argument) {
    struct worker *worker = argument;
    struct pipeline *pipeline = worker->pipeline;
    watch_install(&worker->watch);
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->stopping)
        if (!run_one(pipeline, (unsigned)(worker - pipeline->workers) + 1))
            pthread_cond_wait(&pipeline->work_added, &pipeline->lock);
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

// Workers inherit a full signal mask, so they take none of the host's signals.
static bool start_workers(struct pipeline *pipeline) {
    pipeline->workers = allocate(pipeline->job.threads, sizeof *pipeline->workers);
    if (!pipeline->workers)
        return false;
    pipeline->process = getpid();
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = 0;
    while (status == 0 && pipeline->started + 1 < pipeline->job.threads) {
        struct worker *worker = &pipeline->workers[pipeline->started];
        *worker = (struct worker){.watch.stop_requested = worker_should_stop, .pipeline = pipeline};
        status = pthread_create(&worker->thread, NULL, work, worker);
        pipeline->started += status == 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status == 0 || fail("cannot start a thread (try threads=1): %s", strerror(status));
}

static bool plan_ahead(struct pipeline *pipeline) {
    size_t ahead =
        pipeline->job.eager ? pipeline->ring_size : MIN(pipeline->delivered + 1, pipeline->ring_size);
    while (!pipeline->exhausted && pipeline->planned < pipeline->delivered + ahead) {
        void *task = memset(task_at(pipeline, pipeline->planned), 0, pipeline->job.task_size);
        enum task_plan plan = pipeline->job.plan(pipeline->job.context, task);
        pipeline->exhausted = plan == TASK_NONE_LEFT;
        pipeline->tasks_to_run += plan == TASK_TO_RUN;
        if (pipeline->exhausted)
            break;
        pthread_mutex_lock(&pipeline->lock);
        *state_at(pipeline, pipeline->planned++) = plan == TASK_READY ? SLOT_DONE : SLOT_WAITING;
        pthread_cond_signal(&pipeline->work_added);
        pthread_mutex_unlock(&pipeline->lock);
    }
    bool worth_threads = pipeline->tasks_to_run >= (pipeline->job.eager ? 2 : TASKS_BEFORE_THREADS);
    if (!failed() && !pipeline->workers && pipeline->job.threads > 1 && worth_threads)
        start_workers(pipeline);
    return !failed();
}

static void wait_briefly(struct pipeline *pipeline) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + POLL_NS) / 1000000000;
    deadline.tv_nsec = (deadline.tv_nsec + POLL_NS) % 1000000000;
    pthread_cond_timedwait(&pipeline->work_done, &pipeline->lock, &deadline);
}

static bool lost_workers_to_fork(const struct pipeline *pipeline) {
    return pipeline->started && pipeline->process != getpid();
}

void *pipeline_next(struct pipeline *pipeline) {
    if (lost_workers_to_fork(pipeline)) {
        fail("a query that was running at fork() cannot go on in the child");
        return NULL;
    }
    if (!plan_ahead(pipeline) || pipeline->delivered == pipeline->planned)
        return NULL;
    void *task = NULL;
    while (!task && !failed() && keep_going()) {
        pthread_mutex_lock(&pipeline->lock);
        if (pipeline->stopping)
            fail_with(&pipeline->error);
        else if (*state_at(pipeline, pipeline->delivered) == SLOT_DONE)
            task = task_at(pipeline, pipeline->delivered++);
        else if (!run_one(pipeline, 0))
            wait_briefly(pipeline);
        pthread_mutex_unlock(&pipeline->lock);
    }
    return task;
}

void pipeline_free(struct pipeline *pipeline) {
    // In a forked child the lock and the tasks are in whatever state the lost workers left them.
    if (!pipeline || lost_workers_to_fork(pipeline))
        return;
    pthread_mutex_lock(&pipeline->lock);
    pipeline->stopping = true;
    pthread_cond_broadcast(&pipeline->work_added);
    pthread_mutex_unlock(&pipeline->lock);
    for (unsigned i = 0; i < pipeline->started; i++)
        pthread_join(pipeline->workers[i].thread, NULL);
    for (size_t number = pipeline->delivered; pipeline->job.discard && number < pipeline->planned; number++)
        pipeline->job.discard(task_at(pipeline, number));
    free(pipeline->workers);
    free(pipeline);
}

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

bool run_in_parallel(size_t count, unsigned threads, bool (*run)(void *context, size_t index),
                     void *context) {
    struct loop loop = {.count = count, .run = run, .context = context};
    struct pipeline *pipeline = pipeline_new((struct job){.context = &loop,
                                                          .task_size = sizeof(size_t),
                                                          .threads = (unsigned)MIN(threads, count),
                                                          .per_thread = 16,
                                                          .eager = true,
                                                          .plan = plan_index,
                                                          .run = run_index});
    while (pipeline && pipeline_next(pipeline))
        continue;
    pipeline_free(pipeline);
    return !failed();
}
