// Turns what a decoder finds into a flow. The follower and OpenCSD's full decoder both go through it, so they
// give the same rows.
#pragma once

#include "decoder/etm/flow.h"
#include "decoder/etm/packets.h"

enum { MOST_RIVALS = 32 };
#define NO_ROW SIZE_MAX
// No compiler emits so many instructions without a branch; wrong code, such as zeros, does.
#define MAX_RANGE_SIZE (4 * MIB)
#define MAX_POSITION (UINT32_MAX - 32 * MAX_RANGE_SIZE)

// A point between two rows: how many branches, ranges and positions come before it.
struct flow_point {
    size_t branches, ranges;
    uint32_t position;
};

// The last point at which the trace itself said where execution was.
struct anchor {
    struct flow_point point;
    uint64_t pc;
    bool is_set;
};

// Whose code an address means at the packet in hand.
struct viewpoint {
    uint8_t context; // CONTEXT_ bits
    bool has_context;
    int32_t context_tid;
    struct window window;  // the moments at which the code may be running
    struct window steady;  // a timestamp within these changes nothing else here
    int64_t earliest;      // no later code of the piece ran before it
    size_t next_timestamp; // index into the packets
    struct who who;
    struct code_view *recent[8]; // valid now, the latest first
};

// The gap that the rows end in, if `is_open`.
struct open_gap {
    bool is_open, lacks_code;
    size_t row;
    enum note_kind reason;
    const struct mapped_file *file;
};

// A flow while it grows.
struct builder {
    struct flow *flow;
    const struct piece_bytes *loaded;
    const struct packets *packets;
    step_vector *branches, *ranges; // NULL for those that are not wanted
    bool keeps_notes, ignores_context_ids;
    bool dates_code; // timestamps are on the same scale as the moments of mappings and threads
    // A snapshot's dumps are the memory as its maker vouches for it. So, like Arm's tools, decoding goes on
    // along them after a contradiction, which still makes a gap. Elsewhere it waits for the next address.
    bool trusts_code;
    size_t offset; // of the packet in hand
    bool has_started, has_ended;
    struct flow_point start, end; // of the piece's own part

    uint32_t position;
    size_t untargeted; // the branch or exception that waits for its target
    struct open_gap gap;
    struct anchor anchor;
    struct viewpoint viewpoint;
    struct map views, links;

    // See trust.h.
    file_vector *contradicted;     // NULL in a trial
    const file_vector *distrusted; // the same list, of which the first `distrusted_count` are out of use
    size_t distrusted_count;
    bool is_survey;
    size_t contradictions, damaged_until;
};

// Instructions from `start` to `last`. `flags` describe the last one.
struct range {
    uint64_t start, last;
    uint32_t count;
    uint8_t flags;
    enum isa isa;
};

// views.c
// UNKNOWN_ID if the context has none.
int32_t context_tid(const struct recording *recording, const struct trace_unit *unit, uint8_t context,
                    uint64_t ids);
void builder_set_context(struct builder *builder, uint8_t context, uint64_t ids);
// Call at packet `index` when the process or its mappings may have changed unseen: at an exception, a gap or
// a new context.
void builder_cross_boundary(struct builder *builder, size_t index);
void builder_set_time(struct builder *builder, uint64_t counter);
// Says that the code up to the next boundary ran within `window`.
void builder_narrow_window(struct builder *builder, struct window window);
// For an ambiguous address: the parts of the window, in order, in which it held one piece of code each.
// Returns how many, or 0 if there are too many.
size_t builder_rival_windows(struct builder *builder, uint64_t address, struct window windows[MOST_RIVALS]);
struct code_view *builder_find_view(struct builder *builder, uint64_t address);
uint32_t builder_link(struct builder *builder, const struct code_view *from, const struct code_view *to,
                      uint32_t detail);

static inline bool view_covers(const struct code_view *view, uint64_t address) {
    return address - view->start < view->end - view->start;
}

// NULL on failure.
static inline struct code_view *builder_view(struct builder *builder, uint64_t address) {
    struct code_view *view = builder->viewpoint.recent[0];
    return view && view_covers(view, address) ? view : builder_find_view(builder, address);
}

static inline bool is_boundary(const struct packet *packet) {
    return packet->type == PACKET_EXCEPTION || packet->type == PACKET_TRACE_ON ||
           packet->type == PACKET_BREAK || packet->type == PACKET_CONTEXT;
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
// The rows so far agree with an address that the trace has just given.
void builder_set_anchor(struct builder *builder, uint64_t address);
void builder_add_range(struct builder *builder, struct range range, bool taken);
// The branch just added was a return from an exception, which its opcode need not show.
void builder_mark_exception_return(struct builder *builder);
// These three take NULL for an address that is not known.
void builder_add_exception(struct builder *builder, uint32_t number, const uint64_t *address);
void builder_add_gap(struct builder *builder, enum note_kind reason, const uint64_t *address);
// Also takes back the rows since the anchor, since any of them can be where the code and the trace parted.
void builder_add_mismatch(struct builder *builder, const uint64_t *address);
void builder_add_missing_code(struct builder *builder, uint64_t address);
void builder_add_timestamp(struct builder *builder, uint64_t counter);
void builder_add_cycles(struct builder *builder, uint64_t cycles);
void builder_add_instrumentation(struct builder *builder, const struct packet *packet);
// Adds a gap and returns false once the piece is too long to hold.
bool builder_has_room(struct builder *builder);

// Between these two the builder adds nothing that lasts. `saved` keeps its state meanwhile.
struct trial {
    struct builder saved;
    size_t timestamps, cycles;
};

void builder_start_trial(struct builder *builder, struct trial *trial);
// Returns whether the trace agreed with the code.
bool builder_end_trial(struct builder *builder, const struct trial *trial);

// follower.c and full_decoder.c
void follow_packets(struct builder *builder);
void decode_with_opencsd(struct builder *builder);
