// A piece's ETMv4 or ETE packets, as a compact array. Damage ends in a PACKET_BREAK and parsing goes on at
// the next sync point, so nothing downstream, OpenCSD's full decoder included, sees a malformed sequence.
#pragma once

#include "decoder/etm/piece_bytes.h"

enum packet_type {
    PACKET_ATOMS,   // value: outcomes, oldest in bit 0; detail: how many
    PACKET_ADDRESS, // detail: 1 for T32
    PACKET_SOURCE_ADDRESS,
    PACKET_CONTEXT,   // value: VMID << 32 | context ID; detail: CONTEXT_ bits
    PACKET_EXCEPTION, // value: its number; detail: EXCEPTION_ bits
    PACKET_EXCEPTION_RETURN,
    PACKET_FUNCTION_RETURN,
    PACKET_TIMESTAMP,
    PACKET_CYCLES,
    PACKET_SYNC,
    PACKET_TRACE_INFO, // value: speculation depth
    PACKET_TRACE_ON,
    PACKET_Q,      // value: how many instructions; an address follows
    PACKET_COMMIT, // detail: 1 if a cycle count carried it
    PACKET_CANCEL,
    PACKET_MISPREDICT,
    PACKET_TRANSACTION_START,
    PACKET_INSTRUMENTATION, // detail: the exception level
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
enum { INSTRUMENTATION_SIZE = 10, MOST_ATOMS_IN_PACKET = 64 };
enum { EXCEPTION_IS_BRANCH_TARGET = 1, EXCEPTION_HAS_NO_ADDRESS = 2 };

// One packet on the wire can give two or three of these, with the same offset.
struct packet {
    uint64_t value;
    uint32_t offset;
    uint8_t type, detail;
};

// What parsing a piece gives.
struct packets {
    VECTOR(struct packet) list;
    size_t atom_count;
};

enum parse_mode {
    PARSE_TO_FOLLOW, // neighbouring atom packets are joined
    PARSE_TO_SCREEN, // they stay apart, as OpenCSD sees them
    PARSE_TO_LIST,   // packets that mean nothing are kept too
};

// Parses up to byte `end`. Call packets_free whatever this returns.
bool packets_parse(struct packets *packets, const struct piece_bytes *loaded, size_t end,
                   enum parse_mode mode);
void packets_free(struct packets *packets, const struct piece_bytes *loaded);

// The address that follows an exception or a Q element, perhaps after a context; NULL if there is none.
const struct packet *packets_address_after(const struct packets *packets, size_t index);

// How many of the elements that commits and cancels count the packet stands for.
unsigned packet_elements(const struct packet *packet, const struct trace_unit *unit);

// old_packets.c: of ETMv3 and PTM, the list holds only the timestamps.
bool packets_find_old_timestamps(struct packets *packets, const struct piece_bytes *loaded, size_t end);

// speculation.c: removes what the trace unit took back or never confirmed.
void packets_resolve_speculation(struct packets *packets, const struct trace_unit *unit);
