// What armtrace keeps for one connection: its traces, and the state of the statements that are running.
#pragma once

#include "decoder/base/cancellation.h"
#include "decoder/trace/trace.h"
#include "ext/sqlite/api.h"

struct opened_trace {
    struct trace *trace; // NULL once closed or dropped; the entry then only remembers its slots
    struct arena arena;
    const char *path;
    VECTOR(const char *) assignments;
    bool is_explicit; // opened by armtrace_open, not by naming a path
    uint64_t first_slot, slot_count, checked_epoch, last_use;
};

struct session {
    struct cancellation cancellation;
    sqlite3 *connection;
    size_t references;
    bool is_locked;

    VECTOR(struct opened_trace *) traces;
    struct opened_trace *current;
    uint64_t next_slot, uses;
    uint64_t epoch; // files are checked for changes once in each

    size_t users; // open cursors and running functions
    sqlite3_stmt *poll;
    int64_t started_ms, polled_ms, shown_ms;
    bool shows_progress;
    int next_plan_serial;
    struct join_state *joins;
};

// session.c
struct session *session_new(sqlite3 *connection);
struct session *session_retain(struct session *session);
void session_release(void *session);
// Bracket a cursor's life or a function's call.
void session_enter(struct session *session);
void session_leave(struct session *session);

// traces.c. The trace is the session's; add a reference to keep it past the next call.
// `name` is a path or a trace's name, or NULL for the current trace.
struct trace *session_trace(struct session *session, const char *name);
struct trace *session_open(struct session *session, const char *path, const char *const *assignments,
                           size_t count);
bool session_close(struct session *session, const char *name);
void session_close_all(struct session *session);
bool session_check_unlocked(const struct session *session, const char *action);

// engine/query.c
void join_states_free(struct session *session);
