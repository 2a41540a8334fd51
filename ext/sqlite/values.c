// Reads SQL values as arguments.
#include "ext/sqlite/api.h"

#include <errno.h>
#include <math.h>

static const char *after_digits(const char *text) {
    return text + strspn(text, "0123456789");
}

static const char *after_sign(const char *text) {
    return text + (*text == '+' || *text == '-');
}

static const char *after_spaces(const char *text) {
    return text + strspn(text, " \t\n\v\f\r");
}

static const char *after_exponent(const char *text) {
    if (*text != 'e' && *text != 'E')
        return text;
    const char *digits = after_sign(text + 1);
    return after_digits(digits) > digits ? after_digits(digits) : text;
}

// The type that numeric affinity would give a text. sqlite3_value_numeric_type converts the user's own column
// in place, and in SQLite 3.53 it crashes on a copy.
static int type_of_text(sqlite3_value *value) {
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text) {
        fail_memory();
        return SQLITE_TEXT;
    }
    const char *start = after_sign(after_spaces(text));
    const char *whole_end = after_digits(start);
    const char *fraction_end = *whole_end == '.' ? after_digits(whole_end + 1) : whole_end;
    const char *end = after_exponent(fraction_end);
    bool has_digits = whole_end > start || fraction_end > whole_end + 1;
    if (!has_digits || after_spaces(end) != text + sqlite3_value_bytes(value))
        return SQLITE_TEXT;
    errno = 0;
    (void)strtoll(text, NULL, 10);
    return end == whole_end && errno != ERANGE ? SQLITE_INTEGER : SQLITE_FLOAT;
}

int numeric_value(sqlite3_value *value, sqlite3_int64 *whole, double *real) {
    int type = sqlite3_value_type(value) == SQLITE_TEXT ? type_of_text(value) : sqlite3_value_type(value);
    *whole = type == SQLITE_INTEGER ? sqlite3_value_int64(value) : 0;
    *real = type == SQLITE_FLOAT ? sqlite3_value_double(value) : 0;
    return type;
}

bool integer_argument(sqlite3_value *value, const char *what, sqlite3_int64 *whole) {
    double real;
    int type = numeric_value(value, whole, &real);
    if (type == SQLITE_FLOAT && real >= -0x1p63 && real < 0x1p63 && real == (double)(sqlite3_int64)real)
        *whole = (sqlite3_int64)real;
    else if (type != SQLITE_INTEGER)
        return fail("%s must be an integer; for hexadecimal text use armtrace_address()", what);
    return true;
}

const char *text_argument(sqlite3_value *value, const char *what) {
    bool is_null = sqlite3_value_type(value) == SQLITE_NULL;
    const char *text = (const char *)sqlite3_value_text(value);
    if (text && strlen(text) == (size_t)sqlite3_value_bytes(value))
        return text;
    if (text || is_null)
        fail("%s must not %s", what, is_null ? "be NULL" : "hold a NUL character");
    fail_memory();
    return NULL;
}

bool real_argument(sqlite3_value *value, const char *what, double *real) {
    sqlite3_int64 whole;
    int type = numeric_value(value, &whole, real);
    if (type == SQLITE_INTEGER)
        *real = (double)whole;
    return type == SQLITE_INTEGER || (type == SQLITE_FLOAT && isfinite(*real)) ||
           fail("%s must be a finite number", what);
}
