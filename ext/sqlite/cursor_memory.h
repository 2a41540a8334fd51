// What a cursor keeps from one run of a plan to the next, such as a join index or a report's rows.
//
// For each run of a correlated subquery SQLite makes a new cursor: it opens that one, closes the one before,
// and only then starts the new one. So a cursor that closes leaves its memory to a cursor of its table that
// has just opened. Otherwise the memory goes with it, whatever other statements are still open.
#pragma once

#include "ext/sqlite/session.h"

// The start of what is kept for one plan. A query with OR runs several on one cursor.
struct plan_memory {
    int serial;
    struct plan_memory *next;
};

// Part of a cursor.
struct cursor_memory {
    struct session *session;
    const sqlite3_vtab *table;
    struct plan_memory *plans;
    void (*clear)(struct plan_memory *plan);
};

// For xOpen and xClose. They enter and leave the session.
void cursor_memory_open(struct cursor_memory *memory, struct session *session, const sqlite3_vtab *table,
                        void (*clear)(struct plan_memory *plan));
void cursor_memory_close(struct cursor_memory *memory);

// For xFilter: what is kept for the plan, `size` bytes that start with a plan_memory. When the statement
// first runs the plan they are zero, and files will be checked for changes.
void *cursor_memory_for(struct cursor_memory *memory, int serial, size_t size);
