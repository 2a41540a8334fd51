// The methods of a table's cursor.
#pragma once

#include "ext/sqlite/plan.h"

int table_cursor_open(sqlite3_vtab *table, sqlite3_vtab_cursor **result);
int table_cursor_close(sqlite3_vtab_cursor *cursor);
int table_cursor_filter(sqlite3_vtab_cursor *cursor, int serial, const char *plan, int count,
                        sqlite3_value **arguments);
int table_cursor_next(sqlite3_vtab_cursor *cursor);
int table_cursor_is_at_end(sqlite3_vtab_cursor *cursor);
int table_cursor_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int index);
int table_cursor_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid);
