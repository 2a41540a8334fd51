// What a place is called on a call stack, for every kind of trace.
#pragma once

#include "decoder/stack/call_stack.h"
#include "decoder/symbols/place.h"

struct input;

// The name is the function; else the binary, as "[libc.so.6]"; else "[unknown]". It lives as long as the
// trace.
struct stack_frame frame_of_place(struct place place);

// Pushes the frame of a place onto `caller`, which is NULL at the root. With the option inline=1, the
// functions that were inlined at the place follow it. For a caller's frame, pass an address within its call
// instruction. NULL on failure.
const struct call_stack *stack_push_place(const struct input *input, struct call_stack_cache *cache,
                                          const struct call_stack *caller, struct place place);
