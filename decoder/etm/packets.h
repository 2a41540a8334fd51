// A piece's packets, parsed by OpenCSD into a compact array. Damage ends in a PACKET_BREAK and parsing goes
// on at the next sync point, so nothing downstream, OpenCSD's full decoder included, sees a malformed
// sequence.
#pragma once

#include "decoder/etm/piece_bytes.h"

enum packet_type {
    PACKET_ATOMS,   // value: outcomes, oldest in bit 0; detail: how many
    PACKET_ADDRESS, // detail: 1 for T32
    PACKET_SOURCE_ADDRESS,
    PACKET_CONTEXT,   // value: VMID << 32 | context ID; detail: CONTEXT_ bits
    PACKET_EXCEPTION, // value: its number; detail: EXCEPTION_ bits
    PACKET_TIMESTAMP,
    PACKET_CYCLES,
    PACKET_SYNC,
    PACKET_TRACE_INFO, // value: speculation depth
    PACKET_TRACE_ON,
    PACKET_Q,
    PACKET_COMMIT,
    PACKET_CANCEL,
    PACKET_MISPREDICT,
    PACKET_TRANSACTION_START,
    PACKET_INSTRUMENTATION,
    PACKET_OTHER,
    PACKET_BREAK, // value: the enum note_kind of why; detail: 1 where the fragment ends
};

enum {
    CONTEXT_LEVEL = 3,
    CONTEXT_64_BIT = 4,
    CONTEXT_NONSECURE = 8,
    CONTEXT_NSE = 16,
    CONTEXT_HAS_ID = 32,
    CONTEXT_HAS_VMID = 64
};
enum { INSTRUMENTATION_SIZE = 10 };
enum { EXCEPTION_IS_BRANCH_TARGET = 1, EXCEPTION_HAS_NO_ADDRESS = 2 };

// One packet on the wire can give two or three of these, with the same offset.
struct packet {
    uint64_t value;
    uint32_t offset;
    uint8_t type, detail;
    uint16_t wire_type; // OpenCSD's
};

struct packets {
    VECTOR(struct packet) list;
    size_t atom_count;
    bool needs_full_decoder; // AArch32 or Q elements
};

// Parses up to byte `end`. Call packets_free whatever this returns.
bool packets_parse(struct packets *packets, const struct piece_bytes *loaded, size_t end, bool keep_all);
void packets_free(struct packets *packets, const struct piece_bytes *loaded);

// The address that follows an exception, perhaps after a context; NULL if it has none, or is no exception.
const struct packet *packets_exception_address(const struct packets *packets, size_t index);

// speculation.c: removes what the trace unit took back or never confirmed.
void packets_resolve_speculation(struct packets *packets, const struct trace_unit *unit);
// Whether OpenCSD, on this packet, might drop an address between a mispredict and the atom that it flips.
bool mispredict_may_drop_address(const struct packets *packets, const struct packet *packet,
                                 const struct trace_unit *unit);
