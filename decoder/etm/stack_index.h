// The state in which each piece finds its threads, and from that the stack of each of its rows. See calls.h.
#pragma once

#include "decoder/etm/activations.h"

// It starts with one reference.
struct stack_index *stack_index_new(void);
void stack_index_release(struct stack_index *index);
// Saves the state before a turn of that batch's piece.
bool stack_index_add(struct stack_index *index, const struct batch *batch, uint32_t turn,
                     struct stack_state state);
// Takes over the arena that holds the states' activations, and gives each input a reference.
void stack_index_finish(struct stack_index *index, struct arena *activations, struct input *const *inputs,
                        size_t count);

// Whether the input has its index, or needs none.
bool etm_has_stack_index(const struct input *input);
// Fills in `flow->stacks` from the flow's events. It needs the index. Events that are rows are merged
// where they have the same thread and stack.
bool flow_find_stacks(struct flow *flow, bool events_are_rows);
