// The options that say how much of the machine a trace may use.
#pragma once

#include "decoder/options/definition.h"

extern const struct option_definition resource_option_definitions[];

// Chooses the threads and the memory that were not given, to suit the machine and each other.
void resources_settle(struct options *options);
