// A sample's user registers and stack, as the unwinder takes them.
#pragma once

#include "decoder/sample/sample.h"
#include "decoder/unwind/thread_state.h"

// False unless it has a copy of the stack, the pc and the stack pointer, and is of a known architecture.
bool sample_user_state(const struct sample_batch *batch, const struct sample *sample,
                       struct thread_state *state);

// What simpleperf can keep of a sample that it failed to unwind to the end.
struct failed_unwinding {
    uint64_t error; // Android's number for the cause; 0 if the recording has no such thing
    bool has_state;
    struct thread_state state; // lasts until the next call for the batch
};

bool sample_failed_unwinding(struct sample_batch *batch, const struct sample *sample,
                             struct failed_unwinding *kept);
const char *unwinding_error_name(uint64_t error);
