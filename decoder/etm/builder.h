// Turns what a decoder finds into a flow. The follower and OpenCSD's full decoder both go through it, so they
// give the same rows.
#pragma once

#include "decoder/etm/flow.h"
#include "decoder/etm/packets.h"

#define NO_ROW SIZE_MAX
// No compiler emits so many instructions without a branch; wrong code, such as zeros, does.
#define MAX_RANGE_SIZE (4 * MIB)
#define MAX_POSITION (UINT32_MAX - 32 * MAX_RANGE_SIZE)

// Where the piece's own part of the flow starts or ends.
struct edge {
    size_t row;
    uint32_t position;
};

struct builder {
    struct flow *flow;
    const struct piece_bytes *loaded;
    const struct packets *packets;
    bool keeps_ranges, keeps_notes, has_clock;
    // A snapshot's dumps are the memory as its maker vouches for it. So, like Arm's tools, decoding goes on
    // along them after a contradiction, which still makes a gap. Elsewhere it waits for the next address.
    bool trusts_code;
    size_t offset; // of the packet at hand
    bool has_started, has_ended;
    struct edge start, end;

    uint32_t position;
    size_t untargeted; // the branch or exception that waits for its target
    bool in_gap;
    size_t gap_row;
    enum note_kind gap_reason;
    const struct mapped_file *gap_file;

    uint8_t context; // CONTEXT_ bits
    bool has_context, has_level;
    int32_t context_tid;
    struct window window;
    int64_t last_time;
    size_t next_timestamp; // index into the packets
    struct who who;
    const struct site *recent[8]; // valid now, the latest first
    struct map sites, links;
};

// A run of instructions that ends at `last`. `flags` describe that instruction.
struct run {
    uint64_t start, last;
    uint32_t count;
    uint8_t flags;
    enum isa isa;
};

// sites.c
void builder_set_context(struct builder *builder, uint8_t context, uint64_t ids);
// Call at packet `index` when the process or its mappings may have changed unseen: at an exception, a gap or
// a new context.
void builder_cross_boundary(struct builder *builder, size_t index);
void builder_set_time(struct builder *builder, uint64_t counter);
const struct site *builder_find_site(struct builder *builder, uint64_t address);
uint32_t builder_link(struct builder *builder, const struct site *from, const struct site *to,
                      uint32_t detail);

// NULL on failure.
static inline const struct site *builder_site(struct builder *builder, uint64_t address) {
    const struct site *site = builder->recent[0];
    return site && address - site->start < site->end - site->start ? site
                                                                   : builder_find_site(builder, address);
}

// builder.c. After a failure these do nothing harmful; the caller checks failed() at the end.
void builder_start(struct builder *builder);
void builder_finish(struct builder *builder);
// Moves on to the packet at `offset`.
void builder_reach(struct builder *builder, size_t offset);
// The trace says that execution goes on at `address`.
void builder_arrive(struct builder *builder, uint64_t address);
// Likewise, and there is code to follow there.
void builder_resume(struct builder *builder, uint64_t address);
void builder_add_run(struct builder *builder, struct run run, bool taken);
// These two take NULL for an address that is not known.
void builder_add_exception(struct builder *builder, uint32_t number, const uint64_t *address);
void builder_add_gap(struct builder *builder, enum note_kind reason, const uint64_t *address);
void builder_add_missing_code(struct builder *builder, uint64_t address);
void builder_add_timestamp(struct builder *builder, uint64_t counter);
void builder_add_cycles(struct builder *builder, uint64_t cycles);
// Adds a gap and returns false once the piece is too long to number.
bool builder_has_room(struct builder *builder);

// follower.c and full_decoder.c
void follow_packets(struct builder *builder);
void decode_with_opencsd(struct builder *builder);
