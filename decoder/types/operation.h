// What an A64 instruction does to the general registers, as far as following pointers needs to know.
#pragma once

#include "decoder/base/reader.h"

// Number 31 is the stack pointer or the zero register, by instruction. Here they differ.
enum { FRAME_POINTER = 29, LINK_REGISTER = 30, STACK_POINTER = 31, ZERO_REGISTER = 32, REGISTER_COUNT = 33 };

enum operation_kind {
    DO_NOTHING,       // apart from `clobbered`
    DO_ADDRESS,       // result = the address `constant`
    DO_ADD,           // result = first + second * factor + constant
    DO_MULTIPLY_ADD,  // result = first + second * third * factor
    DO_MASK,          // result = first & constant
    DO_MULTIPLE,      // result = some multiple of factor
    DO_INSERT,        // result = result & ~factor | constant
    DO_SELECT,        // result = first or second
    DO_ACCESS,        // at first + second * factor + constant
    DO_CALL,          // to the address `constant`
    DO_CALL_INDIRECT, // to first
    DO_BRANCH_IF,     // to the address `constant`
    DO_BRANCH,
    DO_BRANCH_INDIRECT,
    DO_RETURN,
};

enum write_back { NO_WRITE_BACK, WRITE_BACK_BEFORE, WRITE_BACK_AFTER };

// A decoded instruction. Registers that it does not use are ZERO_REGISTER.
struct operation {
    enum operation_kind kind;
    uint8_t result, first, second, third;
    bool is_32_bit, is_padding;
    uint32_t clobbered; // a bit for each register that gets some other value
    int64_t factor, constant;
    // DO_ACCESS
    enum write_back write_back;
    bool is_load, is_store;
    uint8_t size;     // in bytes, of all its registers
    uint8_t words[2]; // the 64-bit general registers that it moves, in address order
};

struct operation operation_decode(uint64_t address, uint32_t opcode);
// memory_operation.c: the group of loads and stores.
void operation_decode_access(struct operation *operation, uint32_t opcode);

static inline uint8_t register_or_stack(uint32_t opcode, unsigned low_bit) {
    return (uint8_t)bits_of(opcode, low_bit + 4, low_bit);
}

static inline uint8_t register_or_zero(uint32_t opcode, unsigned low_bit) {
    uint8_t number = register_or_stack(opcode, low_bit);
    return number == STACK_POINTER ? ZERO_REGISTER : number;
}

static inline void clobber(struct operation *operation, uint8_t number) {
    if (number < ZERO_REGISTER)
        operation->clobbered |= 1U << number;
}

static inline bool has_bit(uint32_t opcode, unsigned bit) {
    return opcode >> bit & 1;
}

// The low bits of the usual register fields.
enum { RD = 0, RN = 5, RA = 10, RM = 16 };
