// Single ETMv4 and ETE packets, from their bytes. packets.c checks their sequence.
//
// OpenCSD has a parser too, but it takes a virtual call for each byte, which costs more than following the
// code does.
#pragma once

#include "decoder/etm/packets.h"

enum { MOST_PER_WIRE_PACKET = 3, ADDRESS_HISTORY = 3, FIRST_ATOM_HEADER = 0xc0 };

// clang-format off
enum header {
    HEADER_EXTENSION = 0x00, HEADER_TRACE_INFO = 0x01, HEADER_TIMESTAMP = 0x02, HEADER_TRACE_ON = 0x04,
    HEADER_FUNCTION_RETURN = 0x05, HEADER_EXCEPTION = 0x06, HEADER_EXCEPTION_RETURN = 0x07,
    HEADER_INSTRUMENTATION = 0x09, HEADER_TRANSACTION_START = 0x0a, HEADER_TRANSACTION_COMMIT = 0x0b,
    HEADER_CYCLES_2 = 0x0c, HEADER_CYCLES_1 = 0x0e, HEADER_CYCLES_3 = 0x10, HEADER_DATA_SYNC = 0x20,
    HEADER_COMMIT = 0x2d, HEADER_CANCEL_1 = 0x2e, HEADER_MISPREDICT = 0x30, HEADER_CANCEL_2 = 0x34,
    HEADER_CANCEL_3 = 0x38, HEADER_CONDITIONAL = 0x40, HEADER_IGNORE = 0x70, HEADER_EVENT = 0x71,
    HEADER_SAME_CONTEXT = 0x80, HEADER_CONTEXT = 0x81, HEADER_CONTEXT_AND_32 = 0x82, HEADER_CONTEXT_AND_64 = 0x85,
    HEADER_TIMESTAMP_MARKER = 0x88, HEADER_EXACT_ADDRESS = 0x90, HEADER_SHORT_ADDRESS = 0x95,
    HEADER_32_BIT_ADDRESS = 0x9a, HEADER_64_BIT_ADDRESS = 0x9d, HEADER_Q = 0xa0, HEADER_EXACT_SOURCE = 0xb0,
    HEADER_SHORT_SOURCE = 0xb4, HEADER_32_BIT_SOURCE = 0xb6, HEADER_64_BIT_SOURCE = 0xb8,
};
// clang-format on

// The second byte of an extension packet.
enum { EXTENSION_SYNC = 0, EXTENSION_DISCARD = 3, EXTENSION_OVERFLOW = 5 };

// What packets leave out because earlier ones have said it. It starts zeroed, but for `unit`.
struct wire_state {
    const struct trace_unit *unit;
    uint64_t addresses[ADDRESS_HISTORY]; // the newest first; bit 0 is set for T32
    uint64_t timestamp, cycle_threshold;
    bool is_32_bit;
};

// The outcomes that an atom packet's header stands for, the oldest in bit 0.
struct atom_pattern {
    uint32_t outcomes : 24, count : 8;
};

extern const struct atom_pattern atom_patterns[256 - FIRST_ATOM_HEADER];

// Reads one packet into `parsed`, and returns how many entries that takes; 0 if it is malformed. Check the
// reader for an overrun first.
size_t wire_read_packet(struct wire_state *state, struct reader *reader,
                        struct packet parsed[MOST_PER_WIRE_PACKET]);

static inline void wire_remember_address(struct wire_state *state, uint64_t address) {
    state->addresses[2] = state->addresses[1];
    state->addresses[1] = state->addresses[0];
    state->addresses[0] = address;
}

// These two are for A64 and A32, whose addresses have two low bits of zero.
static inline uint64_t wire_long_address(uint64_t payload) {
    return (payload & ~(uint64_t)0xffff) | bits_of(payload, 14, 8) << 9 | bits_of(payload, 6, 0) << 2;
}

static inline uint64_t wire_short_address(uint64_t before, uint8_t first, uint8_t second) {
    uint64_t sent = first & 0x80 ? 0x1ffff : 0x1ff;
    return (before & ~sent) | (((uint64_t)second << 9 | (first & 0x7fU) << 2) & sent);
}
