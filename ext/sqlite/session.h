// What armtrace keeps for one connection: its traces, and the state of the statements that are running.
#pragma once

#include "decoder/base/cancellation.h"
#include "decoder/trace/source_text.h"
#include "ext/sqlite/api.h"
#include "ext/sqlite/stack_text.h"
#include "ext/sqlite/traces.h"

// The tables, functions and cursors of a connection share one.
struct session {
    struct cancellation cancellation;
    sqlite3 *connection;
    size_t references;
    struct traces traces;

    size_t users; // open cursors and running functions
    sqlite3_stmt *poll;
    int64_t started_ms, polled_ms, shown_ms;
    bool shows_progress;
    int last_plan_serial;
    struct cursor_memory *newest_cursor; // until it starts or closes
    struct stack_texts stack_texts;
    struct source_text source_text;
};

struct session *session_new(sqlite3 *connection);
struct session *session_retain(struct session *session);
void session_release(struct session *session);

// Bracket a cursor's life or a function's call.
void session_enter(struct session *session);
void session_leave(struct session *session);

// Tells a plan from all others of the connection.
int session_new_plan_serial(struct session *session);
