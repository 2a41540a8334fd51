// A sample's user registers and stack, as the unwinder takes them.
#pragma once

#include "decoder/sample/sample.h"
#include "decoder/unwind/thread_state.h"

// False unless it has a copy of the stack, the pc and the stack pointer, and is of a known architecture.
bool sample_user_state(const struct sample_batch *batch, const struct sample *sample,
                       struct thread_state *state);
