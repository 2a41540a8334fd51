// What a host may do around a running query.
#include "tests/host/host.h"

#include <glob.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 6, ROUNDS = 3 };

// ThreadSanitizer ends a process that starts a thread after a fork.
#ifdef __SANITIZE_THREAD__
enum { CHILD_MAY_START_THREADS = false };
#else
enum { CHILD_MAY_START_THREADS = true };
#endif

// A sanitizer's allocator, unlike the C library's, stays locked in the child if a worker was inside it.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { MAY_FORK_AT_ANY_TIME = false };
#else
enum { MAY_FORK_AT_ANY_TIME = true };
#endif

struct assignment {
    const struct job *job;
    struct outcome expected;
};

static void *query_repeatedly(void *argument) {
    const struct assignment *assignment = argument;
    for (int round = 0; round < ROUNDS; round++) {
        sqlite3 *connection = connect_and_open(assignment->job);
        require_rows(connection, run_sql(connection, assignment->job->query), assignment->expected);
        disconnect(connection);
    }
    return NULL;
}

void use_many_threads(const struct job *job, struct outcome expected) {
    pthread_t threads[THREADS];
    struct assignment assignment = {job, expected};
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, query_repeatedly, &assignment) == 0, "no thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static sqlite3_stmt *start(sqlite3 *connection, const char *sql, uint64_t rows, struct outcome *outcome) {
    sqlite3_stmt *statement;
    REQUIRE(sqlite3_prepare_v2(connection, sql, -1, &statement, NULL) == SQLITE_OK, "%s",
            sqlite3_errmsg(connection));
    *outcome = (struct outcome){0};
    step_rows(statement, rows, outcome);
    REQUIRE(outcome->status == SQLITE_ROW, "%s", sqlite3_errmsg(connection));
    return statement;
}

// A cursor keeps its trace until it is done, even past the connection's close.
void close_under_cursors(const struct job *job, struct outcome expected) {
    sqlite3 *connection = connect_and_open(job);
    struct outcome outcome, abandoned;
    sqlite3_stmt *first = start(connection, job->query, 1, &outcome);
    sqlite3_stmt *second = start(connection, job->query, expected.rows / 2, &abandoned);
    REQUIRE(run_sql(connection, "SELECT armtrace_close()").status == SQLITE_DONE, "%s",
            sqlite3_errmsg(connection));
    step_rows(first, expected.rows / 2, &outcome);
    REQUIRE(run_sql(connection, job->opening).status == SQLITE_DONE, "%s", sqlite3_errmsg(connection));
    step_rows(first, UINT64_MAX, &outcome);
    require_rows(connection, outcome, expected);
    sqlite3_finalize(first);
    REQUIRE(sqlite3_close_v2(connection) == SQLITE_OK, "not closed");
    sqlite3_finalize(second);
}

static int stop_when_due(void *countdown) {
    return --*(long *)countdown <= 0;
}

void interrupt_queries(const struct job *job, struct outcome expected) {
    sqlite3 *connection = connect_and_open(job);
    for (uint64_t rows = 1; rows < expected.rows; rows *= 4) {
        struct outcome outcome;
        sqlite3_stmt *statement = start(connection, job->query, rows, &outcome);
        sqlite3_interrupt(connection);
        step_rows(statement, UINT64_MAX, &outcome);
        REQUIRE(outcome.status == SQLITE_INTERRUPT, "status %d", outcome.status);
        sqlite3_finalize(statement);

        long countdown = (long)rows;
        sqlite3_progress_handler(connection, 1, stop_when_due, &countdown);
        REQUIRE(run_sql(connection, job->query).status == SQLITE_INTERRUPT, "the handler was ignored");
        sqlite3_progress_handler(connection, 0, NULL, NULL);
        require_rows(connection, run_sql(connection, job->query), expected);
    }
    disconnect(connection);
}

// The child has none of the workers. It may finish the inherited query or be refused, but must not hang.
static void continue_as_child(const struct job *job, struct outcome expected, sqlite3_stmt *statement,
                              struct outcome outcome) {
    alarm(120);
    if (CHILD_MAY_START_THREADS) {
        step_rows(statement, UINT64_MAX, &outcome);
        if (outcome.status != SQLITE_ERROR)
            require_rows(sqlite3_db_handle(statement), outcome, expected);
        query_repeatedly(&(struct assignment){job, expected});
    }
    sqlite3_finalize(statement);
    _Exit(0);
}

static int count_busy_threads(void) {
    glob_t threads;
    REQUIRE(glob("/proc/self/task/*/stat", 0, NULL, &threads) == 0, "no /proc");
    int count = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *file = fopen(threads.gl_pathv[i], "r");
        char state = 'S';
        count += file && fscanf(file, "%*s %*s %c", &state) == 1 && state != 'S';
        if (file)
            fclose(file);
    }
    globfree(&threads);
    return count;
}

// Read-ahead is bounded, so they soon are.
static void wait_until_workers_are_idle(void) {
    for (int quiet = 0; quiet < 3; usleep(2000))
        quiet = count_busy_threads() > 1 ? 0 : quiet + 1;
}

void fork_in_mid_query(const struct job *job, struct outcome expected) {
    sqlite3 *connection = connect_and_open(job);
    for (uint64_t rows = 1; rows < expected.rows; rows *= 8) {
        struct outcome outcome;
        sqlite3_stmt *statement = start(connection, job->query, rows, &outcome);
        if (!MAY_FORK_AT_ANY_TIME)
            wait_until_workers_are_idle();
        pid_t child = fork();
        REQUIRE(child >= 0, "no child");
        if (child == 0)
            continue_as_child(job, expected, statement, outcome);
        step_rows(statement, UINT64_MAX, &outcome);
        require_rows(connection, outcome, expected);
        sqlite3_finalize(statement);
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && status == 0, "the child failed");
    }
    disconnect(connection);
}
