// What a trace unit's registers say about its packets. The names are those of Arm's specifications.
#pragma once

#include "decoder/base/reader.h"
#include "decoder/recording/trace_unit.h"

enum {
    TRCCONFIGR_LOADS_AND_STORES = 3 << 1,
    TRCCONFIGR_VMID = 1 << 7,
    TRCCONFIGR_CONDITIONALS = 7 << 8,
    TRCCONFIGR_RETURN_STACK = 1 << 12,
    TRCCONFIGR_VMIDOPT = 1 << 15, // the VMID is CONTEXTIDR_EL2
    TRCCONFIGR_DATA = 3 << 16,
    TRCIDR0_CYCLE_COUNTS = 1 << 7,
    TRCIDR0_QSUPP = 3 << 15,
    TRCIDR0_TSMARK = 1 << 23,
    TRCIDR0_COMMOPT = 1 << 29,
    TRCIDR0_COMMTRANS = 1 << 30,
    TRCIDR2_WFXMODE_BIT = 31,
    ETMCCER_BINARY_TIMESTAMPS = 1 << 28,
};

// The major version, then the minor, as hexadecimal digits.
enum { ETM_4_1 = 0x41, ETM_4_2, ETM_4_3, ETM_4_6 = 0x46, ETE_1_0 = 0x50, ETE_1_1, ETE_1_3 = 0x53 };

static inline bool is_old_protocol(const struct trace_unit *unit) {
    return unit->protocol == PROTOCOL_ETM3 || unit->protocol == PROTOCOL_PTM;
}

// ETMv3 and PTM send their timestamps in Gray code, unless the unit says otherwise.
static inline uint64_t old_timestamp(const struct trace_unit *unit, uint64_t sent) {
    if (unit->idr2 & ETMCCER_BINARY_TIMESTAMPS)
        return sent;
    for (unsigned shift = 1; shift < 64; shift *= 2)
        sent ^= sent >> shift;
    return sent;
}

// The rest are for ETMv4 and ETE.
static inline unsigned unit_version(const struct trace_unit *unit) {
    if (unit->protocol == PROTOCOL_ETE)
        return ETE_1_0 | (unsigned)bits_of(unit->devarch, 19, 16);
    return (unsigned)bits_of(unit->idr1, 11, 4);
}

static inline bool unit_gives_waits_an_atom(const struct trace_unit *unit) {
    return !is_old_protocol(unit) && unit_version(unit) >= ETM_4_3 && unit->idr2 >> TRCIDR2_WFXMODE_BIT;
}

static inline bool unit_commits_in_cycle_counts(const struct trace_unit *unit) {
    return !(unit->idr0 & TRCIDR0_COMMOPT && unit->idr0 & TRCIDR0_CYCLE_COUNTS);
}

static inline bool unit_has_timestamp_markers(const struct trace_unit *unit) {
    return unit->protocol == PROTOCOL_ETE && unit_version(unit) >= ETE_1_1 && unit->idr0 & TRCIDR0_TSMARK;
}

// Tracing of loads, stores or conditional instructions changes what an atom means.
static inline bool unit_traces_data(const struct trace_unit *unit) {
    return !is_old_protocol(unit) &&
           unit->config & (TRCCONFIGR_LOADS_AND_STORES | TRCCONFIGR_CONDITIONALS | TRCCONFIGR_DATA);
}

// These two are in bytes.
static inline size_t unit_context_id_size(const struct trace_unit *unit) {
    return bits_of(unit->idr2, 9, 5) == 4 ? 4 : 0;
}

static inline size_t unit_vmid_size(const struct trace_unit *unit) {
    size_t size = bits_of(unit->idr2, 14, 10);
    bool is_wide = (size == 2 || size == 4) && unit_version(unit) >= ETM_4_1;
    return size == 1 || is_wide ? size : 0;
}
