// What reports and exports need to run a statement of their own on the user's connection.
#pragma once

#include "ext/sqlite/api.h"

// NULL on failure.
sqlite3_stmt *inner_prepare(sqlite3 *connection, const char *sql);
// Moves `*sql` on to the next statement. NULL, without failure, if there is none left.
sqlite3_stmt *inner_prepare_next(sqlite3 *connection, const char **sql);
// False at the end and on failure.
bool inner_step(sqlite3_stmt *statement);
// These do nothing if the statement has no :name.
bool inner_bind_integer(sqlite3_stmt *statement, const char *name, int64_t value);
bool inner_bind_text(sqlite3_stmt *statement, const char *name, const char *text);
