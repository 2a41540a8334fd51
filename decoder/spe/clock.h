// From the generic timer's counter to the recording's clock.
#pragma once

#include "decoder/stream/stream.h"

// At `time` on perf's own clock, the recording's clock was between `least` and `most` ahead of it.
struct clock_offset {
    int64_t time, least, most;
    int periods_begun; // 1 at the first record of a tracing period, -1 at its last
};

// The times of one recording's SPE records.
struct spe_clock {
    bool is_known;
    struct time_conversion conversion;   // to perf's own clock
    VECTOR(struct clock_offset) offsets; // by time; empty when that is the recording's clock
    int64_t error;                       // the most by which a record's time can be off, in nanoseconds
};

bool spe_clock_find(struct spe_clock *clock, const struct input *input);
int64_t spe_clock_shift(const struct spe_clock *clock, int64_t perf_time);

// Never falls as the counter rises.
static inline int64_t spe_clock_time(const struct spe_clock *clock, uint64_t counter) {
    int64_t time = counter_to_ns(&clock->conversion, counter);
    return clock->offsets.count ? spe_clock_shift(clock, time) : time;
}

// The time_ns of a CNTVCT_EL0 value, in any kind of recording. Fails, saying why, if it cannot be known.
bool counter_time(const struct input *input, uint64_t counter, int64_t *time);
