#include "decoder/base/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local struct error pending;

int error_record(enum error_kind kind, const char *format, ...) {
    if (failed())
        return 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pending.message, sizeof pending.message, format, arguments);
    va_end(arguments);
    make_printable(pending.message);
    pending.kind = kind;
    return 0;
}

bool failed(void) {
    return pending.kind != ERROR_NONE;
}

void error_take(struct error *taken) {
    if (taken)
        *taken = pending;
    pending.kind = ERROR_NONE;
}

void make_printable(char *text) {
    int continuations = 0;
    for (unsigned char *byte = (unsigned char *)text; *byte; byte++) {
        bool in_character = continuations > 0 && (*byte & 0xc0) == 0x80;
        bool encoded_c1 = byte[0] == 0xc2 && (byte[1] & 0xe0) == 0x80;
        bool bare_c1 = !in_character && (*byte & 0xe0) == 0x80;
        if (*byte < 0x20 || *byte == 0x7f || encoded_c1 || bare_c1)
            *byte = '?';
        continuations =
            in_character ? continuations - 1 : (*byte >= 0xc2) + (*byte >= 0xe0) + (*byte >= 0xf0);
    }
}
