#pragma once

#include "decoder/trace/trace.h"

// Fills in the input's `facts`: how it was recorded and what it holds.
bool input_list_facts(struct input *input);
