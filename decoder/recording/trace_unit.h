// A CoreSight trace source, as its registers describe it.
#pragma once

#include "decoder/base/numbers.h"

enum protocol {
    PROTOCOL_ETM4,
    PROTOCOL_ETE,
    PROTOCOL_ETM3,
    PROTOCOL_PTM,
    PROTOCOL_STM,
    PROTOCOL_ITM,
    PROTOCOL_COUNT
};

// The registers that decoding depends on, and where the unit's trace goes.
struct trace_unit {
    enum protocol protocol;
    char profile; // 'A', 'R' or 'M'
    // For ETMv3 and PTM: ETMCR in `config`, ETMIDR in `idr1` and ETMCCER in `idr2`. For STM and ITM: STMTCSR
    // or ITMTCR in `config`.
    uint32_t config, idr0, idr1, idr2, idr8, devarch;
    int32_t cpu;
    uint8_t trace_id;        // 0 when the unit has no trace
    uint32_t sink;           // in a snapshot, the buffer's index
    bool virtual_timestamps; // they come from the counter that TIME_CONV describes
};

// Such a source carries messages, not instructions.
static inline bool is_software_source(const struct trace_unit *unit) {
    return unit->protocol == PROTOCOL_STM || unit->protocol == PROTOCOL_ITM;
}

static inline const char *protocol_name(enum protocol protocol) {
    static const char *const names[] = {"etm4", "ete", "etm3", "ptm", "stm", "itm"};
    return names[protocol];
}
