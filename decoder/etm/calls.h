// Rebuilds each thread's function activations from its branches.
#pragma once

#include "decoder/etm/flow.h"

// A chain of callers. Activations with the same chain of names share one.
struct call_path {
    const struct call_path *caller;
    const char *name;
};

struct call {
    int64_t id, end_id, parent_id; // parent_id is -1 at the root
    struct who who;
    struct place place;
    const struct call_path *path;
    int64_t start_ns, end_ns, instructions, self_instructions, cycles;
    uint32_t depth;
    bool has_time, has_cycles, is_complete, migrated;
};

typedef VECTOR(struct call) call_vector;

struct call_tracker *call_tracker_new(bool keeps_paths);
void call_tracker_free(struct call_tracker *tracker);

// Takes branches in the order in which they ran, and appends each activation to `ended` as it ends.
bool call_tracker_add(struct call_tracker *tracker, struct flow *flow, size_t first, size_t end,
                      call_vector *ended);
// Ends the activations still open in one more thread; false once there is none left.
bool call_tracker_drain(struct call_tracker *tracker, call_vector *ended);

// Appends the names, outermost first, joined by semicolons.
bool call_path_format(const struct call_path *path, byte_vector *text);
