// Stitches the pieces' call events together in the order in which they ran, thread by thread.
//
// That gives either a row for each activation, or the stack index: the state in which each piece finds its
// threads. The index takes only net events, which are few. With it a worker can give any piece its stacks.
#pragma once

#include "decoder/etm/activations.h"

// It appends rows to `ended`, with the times and stacks that `wants` asks for. Without `ended` it makes the
// index.
struct call_tracker *call_tracker_new(struct call_stacks *stacks, call_vector *ended, unsigned wants);
void call_tracker_free(struct call_tracker *tracker);

// Takes the flow's events from `first` to `end`.
bool call_tracker_add(struct call_tracker *tracker, struct flow *flow, size_t first, size_t end);
// Ends the activations still open in one more thread; false once there is none left.
bool call_tracker_drain(struct call_tracker *tracker);
// Hands the finished index to the inputs.
bool call_tracker_publish(struct call_tracker *tracker, struct input *const *inputs, size_t count);
