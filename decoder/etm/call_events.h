// The branches that can change a call stack, with what the tracker needs to know about them. Workers pick
// them out of a piece, so that little is left to do in order.
#pragma once

#include "decoder/etm/flow.h"

// The function at some address.
struct function {
    struct stack_frame frame;
    uint64_t start, size; // at run time; both 0 if it has no symbol
    bool is_cold_part;    // of another, which jumps to it and back
    bool starts_program;
};

enum call_event_kind {
    EVENT_CALL,
    EVENT_RETURN,
    EVENT_JUMP, // of these, only those through a register or to a function's start can matter
    EVENT_EXCEPTION,
    EVENT_EXCEPTION_RETURN,
    EVENT_LEAVE, // a gap gives one event for the thread before it and one for the thread after it
    EVENT_RESUME,
};

// A turn is a run of one thread's events in one piece, with no gap among them.
struct call_event {
    struct step branch;
    const struct function *function; // at the target; NULL for a return, and if there is no target
    uint32_t instructions;           // since the event before
    uint32_t kind : 4, turn : 28;    // the turn's number from 1 in its first event, else 0
};

static inline const struct who *event_who(const struct flow *flow, const struct call_event *event) {
    const struct link *link = step_link(flow, &event->branch);
    return event->kind == EVENT_RESUME ? &link->to->who : &link->from->who;
}

struct function function_at(struct place place);

// Fills in `flow->events` from `branches[first]` to `branches[end]`. With `is_net`, it leaves out the calls
// that return within their turn and all that happens inside them, since they leave the stack as it was.
bool flow_find_call_events(struct flow *flow, const struct step *branches, size_t first, size_t end,
                           bool is_net);
