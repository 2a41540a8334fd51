// Kernels before 5.18 gave the trace unit the first PID namespace's thread ids, even for a perf in another.
#pragma once

#include "decoder/stream/stream.h"

// Whether the trace's context IDs are not the recording's tids. Check failed().
bool etm_has_foreign_context_ids(struct input *input);
