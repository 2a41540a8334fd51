#pragma once

#include "decoder/symbols/disassemble.h"

// From the instruction's second byte.
static inline unsigned t32_size(uint8_t high_byte) {
    return high_byte < 0xe8 ? 2 : 4;
}

// The target of an A32 or T32 instruction already known to be a direct branch. `opcode` is its bytes in
// order.
bool a32_direct_target(enum isa isa, uint32_t opcode, uint64_t address, uint64_t *target);
