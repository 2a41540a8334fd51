#include "decoder/guard/library_guard.h"

#include "decoder/base/allocate.h"

static const size_t headroom[] = {
    [LIBRARY_FIRST_USE_ON_THREAD] = 4 * KIB,
    [LIBDW_READ_ENTRIES] = 256 * KIB,
    [LLVM_LOAD] = 256 * MIB, // the library itself takes half
    [LLVM_CREATE_CONTEXT] = 4 * MIB,
    [LLVM_PRINT_INSTRUCTION] = 32 * KIB,
    [TRACEEVENT_PARSE] = MIB,
};

bool library_may(enum library_step step) {
    void *volatile probe = allocate_uninitialised(headroom[step]);
    bool has_room = probe != NULL;
    free(probe);
    return has_room;
}
