#include "decoder/base/worker_pool.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { AWAIT_NS = 5 * 1000 * 1000, NS_PER_SECOND = 1000 * 1000 * 1000 };

// One thread of a pool. They are numbered from 1.
struct worker {
    struct worker_pool *pool;
    unsigned number;
    pthread_t thread;
};

// The threads of one trace, and the work that waits for them.
struct worker_pool {
    pthread_mutex_t lock;
    pthread_cond_t work_added, task_done;
    struct work_offer *offers; // the newest first, since an older one may be waiting for it
    bool is_resting;
    pid_t process;
    unsigned threads, started, generation;
    struct worker workers[];
};

struct worker_pool *worker_pool_new(unsigned threads) {
    struct worker_pool *pool = allocate(1, sizeof *pool + threads * sizeof(struct worker));
    if (!pool)
        return NULL;
    pool->threads = threads;
    pool->process = getpid();
    return pool;
}

unsigned worker_pool_threads(const struct worker_pool *pool) {
    return pool->threads;
}

unsigned worker_pool_generation(struct worker_pool *pool) {
    if (pool->process != getpid())
        *pool = (struct worker_pool){
            .process = getpid(), .threads = pool->threads, .generation = pool->generation + 1};
    return pool->generation;
}

void worker_pool_lock(struct worker_pool *pool) {
    pthread_mutex_lock(&pool->lock);
}

void worker_pool_unlock(struct worker_pool *pool) {
    pthread_mutex_unlock(&pool->lock);
}

static bool run_any_task(struct worker *worker) {
    for (struct work_offer *offer = worker->pool->offers; offer; offer = offer->next)
        if (offer->run_one(offer, worker->number))
            return true;
    return false;
}

static void *work(void *argument) {
    struct worker *worker = argument;
    struct worker_pool *pool = worker->pool;
    worker_pool_lock(pool);
    while (!pool->is_resting) {
        if (run_any_task(worker))
            pthread_cond_broadcast(&pool->task_done);
        else
            pthread_cond_wait(&pool->work_added, &pool->lock);
    }
    worker_pool_unlock(pool);
    return NULL;
}

// It inherits a full signal mask, so it takes none of the host's signals.
static bool start_worker(struct worker_pool *pool) {
    struct worker *worker = &pool->workers[pool->started];
    *worker = (struct worker){.pool = pool, .number = pool->started + 1};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(&worker->thread, NULL, work, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status != 0)
        return fail("cannot start a thread (try threads=1): %s", strerror(status));
    pool->started++;
    return true;
}

bool worker_pool_wake(struct worker_pool *pool, unsigned threads) {
    pthread_cond_broadcast(&pool->work_added);
    while (!pool->is_resting && pool->started + 1 < MIN(threads, pool->threads))
        if (!start_worker(pool))
            return false;
    return true;
}

void worker_pool_offer(struct worker_pool *pool, struct work_offer *offer) {
    offer->next = pool->offers;
    pool->offers = offer;
}

void worker_pool_withdraw(struct worker_pool *pool, struct work_offer *offer) {
    struct work_offer **link = &pool->offers;
    while (*link != offer)
        link = &(*link)->next;
    *link = offer->next;
}

void worker_pool_await_task(struct worker_pool *pool) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += AWAIT_NS;
    deadline.tv_sec += deadline.tv_nsec / NS_PER_SECOND;
    deadline.tv_nsec %= NS_PER_SECOND;
    pthread_cond_timedwait(&pool->task_done, &pool->lock, &deadline);
}

// Meanwhile no worker starts, so work that another thread offers runs on that thread alone.
static void end_workers(struct worker_pool *pool) {
    pool->is_resting = true;
    pthread_cond_broadcast(&pool->work_added);
    worker_pool_unlock(pool);
    for (unsigned i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    worker_pool_lock(pool);
    pool->started = 0;
    pool->is_resting = false;
}

void worker_pool_rest(struct worker_pool *pool) {
    worker_pool_generation(pool);
    worker_pool_lock(pool);
    if (pool->started && !pool->offers && !pool->is_resting)
        end_workers(pool);
    worker_pool_unlock(pool);
}

void worker_pool_free(struct worker_pool *pool) {
    if (pool)
        worker_pool_rest(pool);
    free(pool);
}
