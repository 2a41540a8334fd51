// The options that say what a recording is and how to decode it.
#pragma once

#include "decoder/options/definition.h"

// Those that were not given are zero.
struct input_options {
    const char *index;
    bool force_opencsd, raw_spe;
    uint64_t midr;
};

extern const struct option_definition input_option_definitions[];
