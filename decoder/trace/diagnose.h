#pragma once

#include "decoder/trace/trace.h"

// Fills in the input's `diagnosis`, from its headers and from decoding all of it.
bool input_diagnose(struct input *input);
