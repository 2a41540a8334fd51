#include "decoder/base/error.h"

#include "decoder/base/printable.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

// Only a pointer, since thread-local variables come out of the loader's small reserve.
static _Thread_local struct error *pending;
static struct error out_of_memory = {.kind = ERROR_MEMORY, .message = "out of memory"};

int error_record(enum error_kind kind, const char *format, ...) {
    if (failed())
        return 0;
    struct error *error = kind == ERROR_MEMORY ? NULL : malloc(sizeof *error);
    pending = error ? error : &out_of_memory;
    if (!error)
        return 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    make_printable(error->message);
    error->kind = kind;
    return 0;
}

bool failed(void) {
    return pending != NULL;
}

void error_take(struct error *taken) {
    if (taken)
        *taken = pending ? *pending : (struct error){.kind = ERROR_NONE};
    if (pending != &out_of_memory)
        free(pending);
    pending = NULL;
}
