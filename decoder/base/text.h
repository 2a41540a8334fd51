// Making and comparing C strings.
#pragma once

#include "decoder/base/vector.h"

#include <stdarg.h>

// The caller frees these.
char *text_copy(const char *text);
__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

// Keeps a NUL after the last byte, so that `items` is a C string.
__attribute__((format(printf, 2, 3))) bool bytes_format(byte_vector *bytes, const char *format, ...);
__attribute__((format(printf, 2, 0))) bool bytes_format_list(byte_vector *bytes, const char *format,
                                                             va_list arguments);
