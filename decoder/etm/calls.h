// Stitches the pieces' call events together in the order in which they ran, thread by thread.
//
// That gives either a row for each activation, or the stack index: the state in which each piece finds its
// threads. The index takes only net events, which are few. With it a worker can give any piece its stacks.
#pragma once

#include "decoder/etm/activations.h"

enum tracker_goal { TRACK_ROWS, TRACK_ROWS_WITH_STACKS, TRACK_STACK_INDEX };

// The tracker appends rows to `ended`, which may be NULL for the index.
struct call_tracker *call_tracker_new(enum tracker_goal goal, struct call_stacks *stacks, call_vector *ended);
void call_tracker_free(struct call_tracker *tracker);

// Takes the flow's events from `first` to `end`.
bool call_tracker_add(struct call_tracker *tracker, const struct flow *flow, size_t first, size_t end);
// Ends the activations still open in one more thread; false once there is none left.
bool call_tracker_drain(struct call_tracker *tracker);
// Hands the finished index to the inputs.
bool call_tracker_publish(struct call_tracker *tracker, struct input *const *inputs, size_t count);
