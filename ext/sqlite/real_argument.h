#pragma once

#include "decoder/base/error.h"
#include "ext/sqlite/api.h"

#include <math.h>

// Fails, naming `what`, unless the value is a finite number.
static inline bool real_argument(sqlite3_value *value, const char *what, double *real) {
    sqlite3_int64 whole;
    int type = numeric_value(value, &whole, real);
    *real = type == SQLITE_INTEGER ? (double)whole : *real;
    return type == SQLITE_INTEGER || (type == SQLITE_FLOAT && isfinite(*real)) ||
           fail("%s must be a finite number", what);
}
