// The options that say what a recording is and how to decode it.
#pragma once

#include "decoder/options/definition.h"
#include "decoder/recording/trace_unit.h"

enum { MAX_TRACE_ID = 0x6f, MAX_REGISTER_SETTINGS = 16 };

// What a file is that does not say so itself. The last three are bare CoreSight buffers.
enum input_format { FORMAT_AUTO, FORMAT_SPE, FORMAT_CORESIGHT, FORMAT_TPIU, FORMAT_RAW };

// A protocol= option.
struct protocol_choice {
    bool is_given;
    enum protocol protocol;
};

// A register= option.
struct register_setting {
    const char *name;
    uint32_t value;
};

// Those that were not given are zero.
struct input_options {
    const char *index;
    bool force_opencsd;
    enum input_format format;
    uint64_t midr, timestamp_hz;

    const char *bare_key; // that of an option that only a bare buffer takes, if one was given
    struct protocol_choice protocols[MAX_TRACE_ID + 1]; // by trace ID; 0 for all the others
    uint8_t trace_ids[MAX_TRACE_ID];
    size_t trace_id_count;
    struct register_setting registers[MAX_REGISTER_SETTINGS];
    size_t register_count;
    char profile;
};

extern const struct option_definition input_option_definitions[];

static inline bool is_bare_format(enum input_format format) {
    return format >= FORMAT_CORESIGHT;
}
