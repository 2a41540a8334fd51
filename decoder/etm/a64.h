// A64 opcodes.
#pragma once

#include "decoder/etm/waypoint.h"

// Replaces a branch that older OpenCSD versions would walk past by one that they know, with the same effect.
uint32_t a64_as_known_branch(uint32_t opcode);
