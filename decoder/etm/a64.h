// The A64 instructions that take an atom.
#pragma once

#include "decoder/etm/flow.h"

struct waypoint {
    uint8_t flags; // a step's; KIND_NONE for a barrier
    int32_t displacement;
};

// `waits_count` is whether the trace unit gives WFI and WFE an atom.
bool a64_waypoint(uint32_t opcode, bool waits_count, struct waypoint *waypoint);
// Replaces a branch that older OpenCSD versions would walk past by one that they know, with the same effect.
uint32_t a64_as_known_branch(uint32_t opcode);
