#include "decoder/base/allocate.h"

#include <errno.h>

// malloc can set ENOMEM on its way to success, which would be taken for a failure in some library.
static void *checked(void *memory, int errno_before) {
    if (memory)
        errno = errno_before;
    else
        fail_memory();
    return memory;
}

void *allocate(size_t count, size_t size) {
    int errno_before = errno;
    return checked(calloc(MAX(count, 1), size), errno_before);
}

void *allocate_uninitialised(size_t size) {
    int errno_before = errno;
    return checked(malloc(size), errno_before);
}

void *reallocate(void *memory, size_t count, size_t size) {
    int errno_before = errno;
    return checked(reallocarray(memory, count, size), errno_before);
}
