// A CoreSight trace source, as its registers describe it.
#pragma once

#include "decoder/base/numbers.h"

enum protocol { PROTOCOL_ETM4, PROTOCOL_ETE, PROTOCOL_ETM3, PROTOCOL_PTM };

struct trace_unit {
    enum protocol protocol;
    char profile; // 'A', 'R' or 'M'
    // For ETMv3 and PTM: ETMCR in `config`, ETMIDR in `idr1` and ETMCCER in `idr2`.
    uint32_t config, idr0, idr1, idr2, idr8, devarch;
    int32_t cpu;
    uint8_t trace_id; // 0 when the unit has no trace
    uint32_t sink;    // in a snapshot, the buffer's index
    bool virtual_timestamps;
};
