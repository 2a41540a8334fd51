// libdw, LLVM, the C++ runtime and the dynamic loader end the process when an allocation of theirs fails. All
// that armtrace knows about how much they need is here.
#pragma once

#include <stdbool.h>

// What a library is about to do.
enum library_step {
    LIBRARY_FIRST_USE_ON_THREAD, // the loader allocates its thread-local variables
    LIBDW_READ_ENTRIES,          // its hash tables grow unchecked
    LLVM_LOAD,
    LLVM_CREATE_CONTEXT,
    LLVM_PRINT_INSTRUCTION,
    TRACEEVENT_PARSE,
};

// Checks that the calling thread can have the memory for the step, which its heap then has ready.
bool library_may(enum library_step step);
