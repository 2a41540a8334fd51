// What reports and exports need to run a statement of their own on the user's connection.
#pragma once

#include "ext/sqlite/session.h"

// NULL on failure.
sqlite3_stmt *inner_prepare(sqlite3 *connection, const char *sql);
// False at the end and on failure.
bool inner_step(sqlite3_stmt *statement);
// These do nothing if the statement has no :name.
bool inner_bind_integer(sqlite3_stmt *statement, const char *name, int64_t value);
bool inner_bind_text(sqlite3_stmt *statement, const char *name, const char *text);

// Checks `wanted`, which is etm, spe or samples; for NULL, gives the first of these that the trace holds.
const char *choose_source(const struct trace *trace, const char *wanted);
