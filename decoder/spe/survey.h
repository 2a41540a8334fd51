// What a look at a few records tells about all the SPE trace of a recording.
#pragma once

#include "decoder/spe/clock.h"

// It is the same whichever query asks first.
struct spe_survey {
    struct spe_clock clock;
    bool has_timestamps;
    bool has_foreign_contexts; // they are thread ids of another PID namespace
    bool host_is_at_el2;       // so EL1 is a guest's kernel
};

bool spe_survey_prepare(struct input *input);
void spe_survey_release(struct input *input);
// Any thread may ask. NULL on failure.
const struct spe_survey *spe_survey_of(const struct input *input);

// The operations per sample that the driver set on a CPU, which may be UNKNOWN_ID. 0 if that is not known.
uint64_t spe_period(const struct recording *recording, int32_t cpu);
