// How long a thread was off the CPU, by the recording's switch records.
#pragma once

#include "decoder/stream/stream.h"

// Within `window`. False if the recording does not say, and on failure.
bool time_off_cpu(struct input *input, int32_t tid, struct window window, int64_t *time);
