#include "ext/sqlite/session.h"

#include "ext/arrow/ticket.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { POLL_INTERVAL_MS = 10, PROGRESS_AFTER_MS = 1000, PROGRESS_INTERVAL_MS = 200 };

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void show_progress(struct session *session, int64_t now) {
    if (now - session->started_ms < PROGRESS_AFTER_MS || now - session->shown_ms < PROGRESS_INTERVAL_MS)
        return;
    session->shown_ms = now;
    session->shows_progress = isatty(STDERR_FILENO);
    if (session->shows_progress)
        fprintf(stderr, "\rarmtrace: %3.0f%%\r", session->cancellation.progress * 100);
}

// Before 3.41, running a statement is the only way to see an interrupt. This one takes enough steps for a
// progress handler to fire too.
static bool is_interrupted(struct session *session) {
    static const char sql[] = "WITH RECURSIVE poll(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM poll LIMIT "
                              "100) SELECT max(n) FROM poll";
    int status =
        session->poll ? SQLITE_OK : sqlite3_prepare_v2(session->connection, sql, -1, &session->poll, NULL);
    if (status == SQLITE_OK) {
        status = sqlite3_step(session->poll);
        sqlite3_reset(session->poll);
    }
    return status == SQLITE_INTERRUPT;
}

static bool stop_requested(struct cancellation *cancellation) {
    struct session *session = (struct session *)cancellation;
    int64_t now = now_ms();
    if (now - session->polled_ms < POLL_INTERVAL_MS)
        return false;
    session->polled_ms = now;
    show_progress(session, now);
    return is_interrupted(session);
}

struct session *session_new(sqlite3 *connection) {
    struct session *session = NEW(struct session);
    if (session)
        *session = (struct session){
            .cancellation.stop_requested = stop_requested, .connection = connection, .references = 1};
    return session;
}

struct session *session_retain(struct session *session) {
    session->references++;
    return session;
}

void session_release(struct session *session) {
    if (--session->references > 0)
        return;
    ticket_revoke_all(session);
    traces_close_all(&session->traces);
    free(session);
}

void session_enter(struct session *session) {
    if (session->users++ > 0)
        return;
    session->traces.epoch++;
    session->started_ms = session->polled_ms = now_ms();
    session->cancellation.progress = 0;
}

// SQLite opens a subquery's next cursor before it closes the last, so no users means no statement.
void session_leave(struct session *session) {
    if (--session->users > 0)
        return;
    stack_texts_clear(&session->stack_texts);
    source_text_free(&session->source_text);
    traces_rest_workers(&session->traces);
    sqlite3_finalize(session->poll);
    session->poll = NULL;
    if (session->shows_progress)
        fputs("\r              \r", stderr);
    session->shows_progress = false;
}

int session_new_plan_serial(struct session *session) {
    session->last_plan_serial = session->last_plan_serial % INT32_MAX + 1;
    return session->last_plan_serial;
}
