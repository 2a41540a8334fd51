// SQLite's API as an extension sees it, and how the decoder's failures reach it.
#pragma once

#include "decoder/base/allocate.h"

#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3

// Each takes the thread's failure.
int report_to_table(sqlite3_vtab *table);
void report_to_function(sqlite3_context *context);

// For xConnect: add each column to a new string, then declare the table, which frees the string.
void declare_column(sqlite3_str *sql, const char *name, const char *type, bool is_hidden);
int declare_table(sqlite3 *connection, sqlite3_str *sql);

// values.c
// A value as it compares with an INTEGER column: text that reads as a number is one. Returns its type.
int numeric_value(sqlite3_value *value, sqlite3_int64 *whole, double *real);
// Fails, naming `what`, unless the value is a whole number.
bool integer_argument(sqlite3_value *value, const char *what, sqlite3_int64 *whole);
// Fails, naming `what`, unless the value is a finite number.
bool real_argument(sqlite3_value *value, const char *what, double *real);
// Fails, naming `what`, for NULL and for text that holds a NUL.
const char *text_argument(sqlite3_value *value, const char *what);
