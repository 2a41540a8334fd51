// Decodes the data processing and branch groups. Whatever is not understood clobbers the register it may
// write.
#include "decoder/types/operation.h"

enum { SETS_FLAGS = 29, SUBTRACTS = 30, IS_64_BIT = 31 };
enum { LOGICAL_AND, LOGICAL_OR, LOGICAL_XOR, LOGICAL_AND_WITH_FLAGS };
enum { MOVE_INVERTED = 0, MOVE_KEEPING = 3, BITFIELD_INSERT = 1 };
#define NOP 0xd503201fU

static void decode_address(struct operation *operation, uint64_t address, uint32_t opcode) {
    uint64_t distance = (uint64_t)sign_extend(bits_of(opcode, 23, 5) << 2 | bits_of(opcode, 30, 29), 21);
    bool is_page = has_bit(opcode, 31);
    operation->kind = DO_ADDRESS;
    operation->is_32_bit = false;
    operation->constant = (int64_t)(is_page ? (address >> 12 << 12) + (distance << 12) : address + distance);
}

static void decode_add_immediate(struct operation *operation, uint32_t opcode) {
    int64_t amount = (int64_t)bits_of(opcode, 21, 10) << (has_bit(opcode, 22) ? 12 : 0);
    operation->kind = DO_ADD;
    operation->first = register_or_stack(opcode, RN);
    operation->constant = has_bit(opcode, SUBTRACTS) ? -amount : amount;
    if (!has_bit(opcode, SETS_FLAGS))
        operation->result = register_or_stack(opcode, RD);
}

// A rotated run of ones, repeated to fill the register.
static uint64_t logical_immediate(uint32_t opcode) {
    unsigned pattern = (unsigned)(bits_of(opcode, 22, 22) << 6 | (bits_of(opcode, 15, 10) ^ 0x3f));
    unsigned width = 1U << (31 - __builtin_clz(pattern | 1));
    unsigned ones = (unsigned)bits_of(opcode, 15, 10) % width + 1,
             rotation = (unsigned)bits_of(opcode, 21, 16) % width;
    uint64_t value = 0;
    for (unsigned bit = 0; bit < (has_bit(opcode, IS_64_BIT) ? 64U : 32U); bit++)
        value |= (uint64_t)((bit + rotation) % width < ones) << bit;
    return value;
}

static void decode_logical_immediate(struct operation *operation, uint32_t opcode) {
    uint64_t logic = bits_of(opcode, 30, 29);
    if (logic != LOGICAL_AND_WITH_FLAGS)
        operation->result = register_or_stack(opcode, RD);
    operation->first = register_or_zero(opcode, RN);
    operation->constant = (int64_t)logical_immediate(opcode);
    if (logic == LOGICAL_AND || logic == LOGICAL_AND_WITH_FLAGS)
        operation->kind = DO_MASK;
    else if (operation->first == ZERO_REGISTER)
        operation->kind = DO_ADD;
}

static void decode_move_wide(struct operation *operation, uint32_t opcode) {
    unsigned shift = 16 * (unsigned)bits_of(opcode, 22, 21);
    uint64_t value = bits_of(opcode, 20, 5) << shift, variant = bits_of(opcode, 30, 29);
    operation->kind = variant == MOVE_KEEPING ? DO_INSERT : DO_ADD;
    operation->constant = (int64_t)(variant == MOVE_INVERTED ? ~value : value);
    if (variant == MOVE_KEEPING)
        operation->factor = (int64_t)((uint64_t)0xffff << shift);
}

// Shifts to the left and extensions of 32-bit indexes are taken to lose no bits.
static void decode_bitfield(struct operation *operation, uint32_t opcode) {
    unsigned size = has_bit(opcode, IS_64_BIT) ? 64 : 32;
    unsigned rotation = (unsigned)bits_of(opcode, 21, 16), top = (unsigned)bits_of(opcode, 15, 10);
    if (bits_of(opcode, 30, 29) == BITFIELD_INSERT || rotation >= size || (rotation && top >= rotation))
        return;
    unsigned shift = (size - rotation) % size;
    operation->kind = top >= 31 || top + 1 == rotation ? DO_ADD : DO_MULTIPLE;
    operation->second = register_or_zero(opcode, RN);
    operation->factor = (int64_t)((uint64_t)1 << shift);
    operation->is_32_bit = true; // whatever it was, it is no pointer now
}

static void decode_immediate(struct operation *operation, uint64_t address, uint32_t opcode) {
    enum { ADDRESS_0, ADDRESS_1, ADD, ADD_WITH_TAGS, LOGICAL, MOVE_WIDE, BITFIELD };
    switch (bits_of(opcode, 25, 23)) {
    case ADDRESS_0:
    case ADDRESS_1: decode_address(operation, address, opcode); break;
    case ADD: decode_add_immediate(operation, opcode); break;
    case LOGICAL: decode_logical_immediate(operation, opcode); break;
    case MOVE_WIDE: decode_move_wide(operation, opcode); break;
    case BITFIELD: decode_bitfield(operation, opcode); break;
    default: break;
    }
}

static void decode_add_register(struct operation *operation, uint32_t opcode) {
    bool is_extended = has_bit(opcode, 21), is_shifted_left = bits_of(opcode, 23, 22) == 0;
    uint64_t factor = (uint64_t)1 << (is_extended ? bits_of(opcode, 12, 10) : bits_of(opcode, 15, 10));
    if (is_extended && !has_bit(opcode, SETS_FLAGS))
        operation->result = register_or_stack(opcode, RD);
    if (!is_shifted_left)
        return;
    operation->kind = DO_ADD;
    operation->first = is_extended ? register_or_stack(opcode, RN) : register_or_zero(opcode, RN);
    operation->second = register_or_zero(opcode, RM);
    operation->factor = (int64_t)(has_bit(opcode, SUBTRACTS) ? -factor : factor);
}

static void decode_register(struct operation *operation, uint32_t opcode) {
    bool is_move = (opcode & 0x7fe0ffe0) == 0x2a0003e0, is_add = (opcode & 0x1f000000) == 0x0b000000;
    bool is_select = (opcode & 0x7fe00c00) == 0x1a800000, is_compare = (opcode & 0x1fe00000) == 0x1a400000;
    bool is_multiply = (opcode & 0x7fe00000) == 0x1b000000 || (opcode & 0xff600000) == 0x9b200000;
    if (is_add) {
        decode_add_register(operation, opcode);
    } else if (is_move) {
        operation->kind = DO_ADD;
        operation->first = register_or_zero(opcode, RM);
    } else if (is_select) {
        operation->kind = DO_SELECT;
        operation->first = register_or_zero(opcode, RN);
        operation->second = register_or_zero(opcode, RM);
    } else if (is_multiply) {
        operation->kind = DO_MULTIPLY_ADD;
        operation->first = register_or_zero(opcode, RA);
        operation->second = register_or_zero(opcode, RN);
        operation->third = register_or_zero(opcode, RM);
        operation->factor = has_bit(opcode, 15) ? -1 : 1;
    } else if (is_compare) {
        operation->result = ZERO_REGISTER;
    }
}

static void set_target(struct operation *operation, enum operation_kind kind, uint64_t address,
                       int64_t words) {
    operation->kind = kind;
    operation->constant = (int64_t)(address + 4 * (uint64_t)words);
}

static void decode_indirect(struct operation *operation, uint32_t opcode) {
    enum { JUMP, CALL };
    uint64_t variant = bits_of(opcode, 23, 21);
    operation->first = register_or_zero(opcode, RN);
    operation->kind = DO_RETURN;
    if (variant == JUMP)
        operation->kind = DO_BRANCH_INDIRECT;
    else if (variant == CALL)
        operation->kind = DO_CALL_INDIRECT;
}

static void decode_branch_or_system(struct operation *operation, uint64_t address, uint32_t opcode) {
    bool is_test_bit = (opcode & 0x7e000000) == 0x36000000, is_compare = (opcode & 0x7e000000) == 0x34000000;
    bool reads_system_register = (opcode & 0xffe00000) == 0xd5200000;
    bool is_system_call = (opcode & 0xffe0001c) == 0xd4000000;
    if ((opcode & 0x7c000000) == 0x14000000)
        set_target(operation, has_bit(opcode, 31) ? DO_CALL : DO_BRANCH, address, sign_extend(opcode, 26));
    else if (is_test_bit)
        set_target(operation, DO_BRANCH_IF, address, sign_extend(opcode >> 5, 14));
    else if (is_compare || (opcode & 0xff000000) == 0x54000000)
        set_target(operation, DO_BRANCH_IF, address, sign_extend(opcode >> 5, 19));
    else if ((opcode & 0xfe000000) == 0xd6000000)
        decode_indirect(operation, opcode);
    else if (reads_system_register)
        clobber(operation, register_or_zero(opcode, RD));
    else if (is_system_call)
        clobber(operation, 0);
}

// Only conversions to integers and moves out of a lane write a general register.
static void decode_floating_point(struct operation *operation, uint32_t opcode) {
    uint64_t variant = bits_of(opcode, 18, 16);
    bool is_conversion = (opcode & 0x5f20fc00) == 0x1e200000 || (opcode & 0x5f200000) == 0x1e000000;
    bool is_from_integer = variant == 2 || variant == 3 || variant == 7;
    bool is_lane_move = (opcode & 0xbfe0ec00) == 0x0e002c00;
    if ((is_conversion && !is_from_integer) || is_lane_move)
        clobber(operation, register_or_zero(opcode, RD));
}

// Counts, increments and extractions, in these three groups, may write a general register.
static void decode_sve(struct operation *operation, uint32_t opcode) {
    uint32_t group = opcode >> 24;
    bool adds_vector_length = (opcode & 0xffa0f000) == 0x04205000;
    if (adds_vector_length)
        clobber(operation, register_or_stack(opcode, RD));
    else if (group == 0x04 || group == 0x05 || group == 0x25)
        clobber(operation, register_or_zero(opcode, RD));
}

struct operation operation_decode(uint64_t address, uint32_t opcode) {
    struct operation operation = {.result = ZERO_REGISTER,
                                  .first = ZERO_REGISTER,
                                  .second = ZERO_REGISTER,
                                  .third = ZERO_REGISTER,
                                  .words = {ZERO_REGISTER, ZERO_REGISTER},
                                  .is_padding = opcode == NOP || opcode == 0};
    bool is_immediate = (opcode & 0x1c000000) == 0x10000000,
         is_register = (opcode & 0x0e000000) == 0x0a000000;
    if (is_immediate || is_register) {
        operation.result = register_or_zero(opcode, RD);
        operation.is_32_bit = !has_bit(opcode, IS_64_BIT);
    }
    if (is_immediate)
        decode_immediate(&operation, address, opcode);
    else if (is_register)
        decode_register(&operation, opcode);
    else if ((opcode & 0x1c000000) == 0x14000000)
        decode_branch_or_system(&operation, address, opcode);
    else if ((opcode & 0x0a000000) == 0x08000000)
        operation_decode_access(&operation, opcode);
    else if ((opcode & 0x0e000000) == 0x0e000000)
        decode_floating_point(&operation, opcode);
    else
        decode_sve(&operation, opcode);
    if (operation.kind == DO_NOTHING)
        clobber(&operation, operation.result);
    return operation;
}
