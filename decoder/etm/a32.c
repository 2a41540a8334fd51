#include "decoder/etm/a32.h"

#include "decoder/base/reader.h"

static int64_t wide_thumb_offset(uint64_t first, uint64_t second) {
    uint64_t sign = bits_of(first, 10, 10), j1 = bits_of(second, 13, 13), j2 = bits_of(second, 11, 11),
             low = bits_of(second, 10, 0) << 1;
    if ((second & 0x5000) == 0) // B with a condition
        return sign_extend(sign << 20 | j2 << 19 | j1 << 18 | bits_of(first, 5, 0) << 12 | low, 21);
    return sign_extend(
        sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22 | bits_of(first, 9, 0) << 12 | low, 25);
}

bool a32_direct_target(enum isa isa, uint32_t opcode, uint64_t address, uint64_t *target) {
    uint64_t first = opcode & 0xffff, second = opcode >> 16, base = address + 4;
    int64_t offset;
    if (isa == ISA_A32) { // B, BL, or BLX with its half-word bit
        offset = 4 + sign_extend(bits_of(opcode, 23, 0) << 2 |
                                     (opcode >> 28 == 15 ? bits_of(opcode, 24, 24) << 1 : 0),
                                 26);
    } else if (first >> 12 == 0xd) { // B with a condition
        offset = sign_extend(bits_of(first, 7, 0) << 1, 9);
    } else if (first >> 11 == 0x1c) { // B
        offset = sign_extend(bits_of(first, 10, 0) << 1, 12);
    } else if ((first & 0xf500) == 0xb100) { // CBZ, CBNZ
        offset = (int64_t)(bits_of(first, 9, 9) << 6 | bits_of(first, 7, 3) << 1);
    } else if (first >> 11 == 0x1e && second >> 15) {
        offset = wide_thumb_offset(first, second);
        base &= (second & 0x5000) == 0x4000 ? ~3ULL : ~0ULL; // BLX
    } else {
        return false;
    }
    *target = (uint32_t)(base + (uint64_t)offset);
    return true;
}
