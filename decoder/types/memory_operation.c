// Decodes A64's loads and stores.
#include "decoder/types/operation.h"

enum { IS_LOAD = 22, IS_VECTOR = 26, WORD_SIZE = 8 };
// The two bits that choose how a pair, or a single register with a 9-bit offset, is addressed.
enum { POST_INDEXED = 1, PRE_INDEXED = 3 };

static void set_indexing(struct operation *operation, uint64_t mode) {
    if (mode == POST_INDEXED)
        operation->write_back = WRITE_BACK_AFTER;
    else if (mode == PRE_INDEXED)
        operation->write_back = WRITE_BACK_BEFORE;
}

static void set_direction(struct operation *operation, bool is_load) {
    operation->is_load = is_load;
    operation->is_store = !is_load;
}

static void add_general_register(struct operation *operation, size_t position, uint8_t number,
                                 unsigned size) {
    if (size == WORD_SIZE)
        operation->words[position] = number;
    else if (operation->is_load)
        clobber(operation, number);
}

static void decode_pair(struct operation *operation, uint32_t opcode) {
    unsigned variant = (unsigned)bits_of(opcode, 31, 30);
    unsigned size = has_bit(opcode, IS_VECTOR) ? 4U << variant : 4U << variant / 2;
    set_direction(operation, has_bit(opcode, IS_LOAD));
    set_indexing(operation, bits_of(opcode, 24, 23));
    operation->size = (uint8_t)(2 * size);
    operation->constant = sign_extend(opcode >> 15, 7) * size;
    if (has_bit(opcode, IS_VECTOR))
        return;
    add_general_register(operation, 0, register_or_zero(opcode, RD), size);
    add_general_register(operation, 1, register_or_zero(opcode, RA), size);
}

// Sets the size and the register, which all forms with one register encode alike.
static void decode_transfer(struct operation *operation, uint32_t opcode) {
    enum { STORE = 0, PREFETCH = 2 };
    uint64_t variant = bits_of(opcode, 23, 22);
    operation->size = (uint8_t)(1 << bits_of(opcode, 31, 30));
    if (has_bit(opcode, IS_VECTOR)) {
        operation->size = has_bit(opcode, 23) ? 16 : operation->size;
        set_direction(operation, has_bit(opcode, IS_LOAD));
    } else if (variant != PREFETCH || operation->size != WORD_SIZE) {
        set_direction(operation, variant != STORE);
        add_general_register(operation, 0, register_or_zero(opcode, RD), operation->size);
    }
}

// The register gets what the memory held.
static void decode_atomic(struct operation *operation, uint32_t opcode, unsigned loaded_field) {
    operation->size = (uint8_t)(1 << bits_of(opcode, 31, 30));
    operation->is_load = operation->is_store = true;
    add_general_register(operation, 0, register_or_zero(opcode, loaded_field), operation->size);
}

static void clobber_operands(struct operation *operation, uint32_t opcode) {
    operation->kind = DO_NOTHING;
    clobber(operation, register_or_zero(opcode, RD));
    clobber(operation, register_or_zero(opcode, RN));
    clobber(operation, register_or_zero(opcode, RM));
}

static void decode_single(struct operation *operation, uint32_t opcode) {
    enum { ATOMIC = 0, REGISTER_OFFSET = 2 };
    uint64_t mode = bits_of(opcode, 11, 10);
    bool has_scaled_offset = has_bit(opcode, 24),
         has_9_bit_offset = !has_scaled_offset && !has_bit(opcode, 21);
    if (has_scaled_offset) {
        decode_transfer(operation, opcode);
        operation->constant = (int64_t)bits_of(opcode, 21, 10) * operation->size;
    } else if (has_9_bit_offset) {
        decode_transfer(operation, opcode);
        operation->constant = sign_extend(opcode >> 12, 9);
        set_indexing(operation, mode);
    } else if (mode == REGISTER_OFFSET) {
        decode_transfer(operation, opcode);
        operation->second = register_or_zero(opcode, RM);
        operation->factor = has_bit(opcode, 12) ? operation->size : 1;
    } else if (mode == ATOMIC && !has_bit(opcode, IS_VECTOR)) {
        decode_atomic(operation, opcode, RD);
    } else {
        clobber_operands(operation, opcode);
    }
}

static void decode_exclusive(struct operation *operation, uint32_t opcode) {
    bool is_ordered = has_bit(opcode, 23), has_second_register = has_bit(opcode, 21);
    if (is_ordered && has_second_register) {
        decode_atomic(operation, opcode, RM); // compare and swap
        return;
    }
    operation->size = (uint8_t)(1 << bits_of(opcode, 31, 30));
    set_direction(operation, has_bit(opcode, IS_LOAD));
    clobber(operation, register_or_zero(opcode, RM)); // a store's status
    if (!has_second_register) {
        add_general_register(operation, 0, register_or_zero(opcode, RD), operation->size);
        return;
    }
    operation->size = has_bit(opcode, 30) ? 16 : 8;
    clobber(operation, register_or_zero(opcode, RD));
    clobber(operation, register_or_zero(opcode, RA));
    clobber(operation, register_or_zero(opcode | 1U << RM, RM)); // the other half of a swapped pair
}

static unsigned size_of_whole_vectors(uint32_t opcode) {
    static const uint8_t registers[16] = {[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    return registers[bits_of(opcode, 15, 12)] * (has_bit(opcode, 30) ? 16U : 8U);
}

static unsigned size_of_lanes(uint32_t opcode) {
    enum { WORD_OR_DOUBLE = 2, REPLICATED = 3 };
    unsigned count = (unsigned)(bits_of(opcode, 13, 13) << 1 | bits_of(opcode, 21, 21)) + 1;
    uint64_t scale = bits_of(opcode, 15, 14);
    if (scale == REPLICATED)
        scale = bits_of(opcode, 11, 10);
    else if (scale == WORD_OR_DOUBLE)
        scale += has_bit(opcode, 10);
    return count << scale;
}

// LD1 to LD4, and their stores.
static void decode_structures(struct operation *operation, uint32_t opcode) {
    operation->size = (uint8_t)(has_bit(opcode, 24) ? size_of_lanes(opcode) : size_of_whole_vectors(opcode));
    set_direction(operation, has_bit(opcode, IS_LOAD));
    if (!has_bit(opcode, 23))
        return;
    operation->write_back = WRITE_BACK_AFTER;
    operation->second = register_or_zero(opcode, RM);
    operation->factor = 1;
    operation->constant = operation->second == ZERO_REGISTER ? operation->size : 0;
}

void operation_decode_access(struct operation *operation, uint32_t opcode) {
    operation->kind = DO_ACCESS;
    operation->first = register_or_stack(opcode, RN);
    bool is_literal = (opcode & 0x3b000000) == 0x18000000,
         is_ordered_with_offset = (opcode & 0x3f200c00) == 0x19000000;
    if ((opcode & 0x3a000000) == 0x38000000) {
        decode_single(operation, opcode);
    } else if ((opcode & 0x3a000000) == 0x28000000) {
        decode_pair(operation, opcode);
    } else if ((opcode & 0x3f000000) == 0x08000000) {
        decode_exclusive(operation, opcode);
    } else if ((opcode & 0xbe000000) == 0x0c000000) {
        decode_structures(operation, opcode);
    } else if (is_ordered_with_offset) {
        decode_transfer(operation, opcode);
        operation->constant = sign_extend(opcode >> 12, 9);
    } else if (is_literal) {
        operation->kind = DO_NOTHING;
        clobber(operation, has_bit(opcode, IS_VECTOR) ? ZERO_REGISTER : register_or_zero(opcode, RD));
    } else {
        clobber_operands(operation, opcode);
    }
}
