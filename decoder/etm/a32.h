// A32 and T32 opcodes.
#pragma once

#include "decoder/etm/waypoint.h"

// From the instruction's second byte.
static inline unsigned t32_size(uint8_t high_byte) {
    return high_byte < 0xe8 ? 2 : 4;
}

// How many of the following instructions an IT makes conditional; 0 for any other halfword.
unsigned t32_it_length(uint16_t halfword);
