// A decoded piece of ETM trace: its branches or its ranges, in execution order.
#pragma once

#include "decoder/stream/stream.h"
#include "decoder/symbols/disassemble.h"

extern const struct source etm_source;

enum step_kind {
    KIND_JUMP,
    KIND_CONDITIONAL,
    KIND_CALL,
    KIND_RETURN,
    KIND_EXCEPTION_RETURN,
    KIND_EXCEPTION,
    KIND_GAP,
    KIND_NONE
};

// The low byte of `link_and_flags`.
enum {
    STEP_KIND = 7,
    STEP_INDIRECT = 8,
    BRANCH_NO_FROM = 16,
    BRANCH_NO_TO = 32,
    RANGE_TAKEN = 16,
    RANGE_ISA_SHIFT = 5,
    STEP_CONDITIONAL = 128,
    EXCEPTION_NOT_FOLLOWED = 128, // tracing stopped before its handler
    STEP_FLAGS = 0xff,
    STEP_LINK_SHIFT = 8,
};

// A branch from one address to another, or a range from its first instruction to its last. It keeps only
// the low halves of the addresses, so that a join can cache a long trace. Every instruction, exception and
// gap takes one position, and a range has that of its first instruction.
struct step {
    uint32_t from, to, position, link_and_flags;
};

typedef VECTOR(struct step) step_vector;

// One thread's view of a stretch of addresses: all that the steps there share.
struct code_view {
    struct who who;
    const struct mapping *mapping;
    uint64_t high; // the addresses' upper half
    uint64_t start, end;
    struct code_span span;
    struct block_cache *blocks[ISA_T32 + 1]; // set on first use
    enum note_kind why_no_code;
    uint32_t number, self_link;
};

// The views at a step's two ends.
struct link {
    const struct code_view *from, *to;
    uint32_t detail; // an exception's number, a gap's enum note_kind, or a T32 range's instruction count
};

// A timestamp or cycle count that dates the position before `after`.
struct mark {
    uint32_t after;
    bool is_exact;
    int64_t value;
};

typedef VECTOR(struct mark) mark_vector;

// A value that a TRCIT instruction wrote, in the range that starts at `position`.
struct instrumentation {
    uint64_t value;
    uint32_t position;
    int32_t cpu, tid, el;
};

// The rows, and all that their columns are read from.
struct flow {
    struct batch batch;
    const struct trace_unit *unit;
    // The piece owns `batch.count` rows from `steps`; what comes before them in `storage` is its neighbour's.
    step_vector storage;
    const struct step *steps;
    size_t step_count;
    VECTOR(struct link) links;
    mark_vector timestamps, times, cycles; // cycles are running totals
    size_t time_hint;
    VECTOR(struct instrumentation) instrumentation;
    VECTOR(uint32_t) instructions_before; // WANT_INSTRUCTIONS: for each range
    size_t range_hint;
    VECTOR(const struct call_stack *) stacks; // WANT_STACKS: for each row
    VECTOR(struct call_event) events;         // WANT_CALL_EVENTS: the rows
    uint32_t events_start;                    // the position at which the first one's instructions start
    struct arena arena;
};

static inline const struct link *step_link(const struct flow *flow, const struct step *step) {
    return &flow->links.items[step->link_and_flags >> STEP_LINK_SHIFT];
}

static inline enum step_kind step_kind(const struct step *step) {
    return step->link_and_flags & STEP_KIND;
}

static inline struct place view_place(const struct code_view *view, uint32_t low) {
    return place_in(view->mapping, view->high | low);
}

// Needs WANT_STACKS. NULL where no function is known to be running.
static inline const struct call_stack *flow_stack(const struct flow *flow, size_t row) {
    return flow->stacks.items[row];
}

// Such a gap loses nothing that was meant to be traced.
static inline bool gap_is_pause(enum note_kind reason) {
    return reason == NOTE_trace_on || reason == NOTE_trace_end;
}

static inline struct place branch_from(const struct flow *flow, const struct step *step) {
    return step->link_and_flags & BRANCH_NO_FROM ? (struct place){0}
                                                 : view_place(step_link(flow, step)->from, step->from);
}

static inline struct place branch_to(const struct flow *flow, const struct step *step) {
    return step->link_and_flags & BRANCH_NO_TO ? (struct place){0}
                                               : view_place(step_link(flow, step)->to, step->to);
}

static inline enum isa range_isa(const struct step *range) {
    return range->link_and_flags >> RANGE_ISA_SHIFT & 3;
}

static inline uint32_t range_instructions(const struct flow *flow, const struct step *range) {
    return range_isa(range) == ISA_T32 ? step_link(flow, range)->detail : (range->to - range->from) / 4 + 1;
}

// The position just after the row before.
static inline uint32_t branch_start(const struct flow *flow, const struct step *branch) {
    return branch == flow->storage.items ? 0 : branch[-1].position + 1;
}

// Since the row before, the branch itself included.
static inline uint32_t branch_instructions(const struct flow *flow, const struct step *branch) {
    return branch->position - branch_start(flow, branch) + (step_kind(branch) < KIND_EXCEPTION);
}

// One instruction of a range.
struct instruction {
    const struct step *range;
    struct place place;
    uint32_t position;
};

// flow.c. The first three return false where the trace does not say.
bool flow_time(struct flow *flow, uint32_t position, int64_t *time, bool *is_exact);
bool flow_timestamp(const struct flow *flow, uint32_t position, int64_t *counter);
bool flow_cycles(const struct flow *flow, uint32_t first, uint32_t last, int64_t *cycles);
struct instruction flow_instruction(struct flow *flow, size_t row);
// Returns the instruction's size, or 0 if its bytes cannot be read.
size_t instruction_bytes(const struct flow *flow, struct instruction instruction, uint8_t bytes[4]);
// Picks one of each distinct step among rows [first, end), with how often it occurs. Some may repeat.
// Check failed().
size_t flow_fold(struct batch *batch, size_t first, size_t end, uint32_t *rows, uint32_t *weights);
size_t flow_fold_instructions(struct batch *batch, size_t first, size_t end, uint32_t *rows,
                              uint32_t *weights);

// names.c
const char *step_kind_name(enum step_kind kind);
const char *exception_name(const struct trace_unit *unit, uint32_t number);
const char *gap_reason_name(enum note_kind reason);
// Whether the exception is an SVC, HVC or SMC, which returns to the next instruction.
bool exception_is_call(const struct trace_unit *unit, uint32_t number);
