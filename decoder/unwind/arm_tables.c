// Rules from the exception tables of 32-bit Arm: .ARM.exidx and .ARM.extab. They describe a function only
// where it makes calls, so for a thread that was interrupted, arm_code.c first gets to such a point.
#include "decoder/symbols/disassemble.h"
#include "decoder/symbols/elf_file.h"
#include "decoder/symbols/leb128.h"
#include "decoder/unwind/arm_frame.h"

enum { INDEX_ENTRY_SIZE = 8, CANNOT_UNWIND = 1, MAX_PROGRAM_SIZE = 4 * 256 };
#define IS_COMPACT 0x80000000

// A binary's index: for each function, by address, a word for its start and one for its program.
struct arm_tables {
    struct binary *binary;
    uint64_t address;
    byte_vector index;
};

// The bytes that say how to unwind one function.
struct program {
    uint8_t bytes[MAX_PROGRAM_SIZE];
    size_t size;
};

static bool read_index(struct arm_tables *tables, Elf *elf) {
    const struct file *file = tables->binary->image.file;
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_ARM_EXIDX && header.p_offset + header.p_filesz <= file->size) {
            tables->address = header.p_vaddr;
            return file_read_onto(file, header.p_offset, header.p_filesz, &tables->index);
        }
    return elf_had_resources();
}

struct arm_tables *arm_tables_new(struct binary *binary) {
    struct arm_tables *tables = NEW(struct arm_tables);
    if (!tables)
        return NULL;
    tables->binary = binary;
    struct elf_file opened;
    if (elf_file_open(&opened, binary->image.file))
        read_index(tables, opened.elf);
    elf_file_close(&opened);
    if (!failed())
        return tables;
    arm_tables_free(tables);
    return NULL;
}

void arm_tables_free(struct arm_tables *tables) {
    if (tables)
        vector_free(&tables->index);
    free(tables);
}

// A word of the index points at something by its distance, in 31 bits.
static uint64_t target_of(const struct arm_tables *tables, size_t offset) {
    return (uint32_t)(tables->address + offset +
                      (uint64_t)sign_extend(load_u32(tables->index.items + offset), 31));
}

// The program runs from the most significant byte down.
static void add_bytes(struct program *program, uint32_t word, unsigned count) {
    while (count-- > 0)
        program->bytes[program->size++] = (uint8_t)(word >> 8 * count);
}

static bool read_long_program(const struct arm_tables *tables, uint64_t address, struct program *program) {
    uint32_t word;
    if (!read_code(tables->binary, address, &word, sizeof word))
        return false;
    uint64_t further_words = 0;
    if (!(word & IS_COMPACT)) { // the address of a personality routine; those of GCC and LLVM go on alike
        address += sizeof word;
        if (!read_code(tables->binary, address, &word, sizeof word))
            return false;
        further_words = bits_of(word, 31, 24);
        add_bytes(program, word, 3);
    } else if (bits_of(word, 27, 24) == 0) {
        add_bytes(program, word, 3);
    } else {
        further_words = bits_of(word, 23, 16);
        add_bytes(program, word, 2);
    }
    for (uint64_t i = 1; i <= further_words; i++) {
        if (!read_code(tables->binary, address + i * sizeof word, &word, sizeof word))
            return false;
        add_bytes(program, word, 4);
    }
    return true;
}

static bool find_program(const struct arm_tables *tables, uint64_t address, struct program *program) {
    size_t after = PARTITION_POINT(i, 0, tables->index.count / INDEX_ENTRY_SIZE,
                                   target_of(tables, i * INDEX_ENTRY_SIZE) <= address);
    if (!after)
        return false;
    size_t offset = after * INDEX_ENTRY_SIZE - sizeof(uint32_t);
    uint32_t word = load_u32(tables->index.items + offset);
    if (word == CANNOT_UNWIND)
        return false;
    if (!(word & IS_COMPACT))
        return read_long_program(tables, target_of(tables, offset), program);
    add_bytes(program, word, 3);
    return true;
}

// The opcodes from 0xb1 on, which mostly step over floating-point registers.
static bool run_rare_opcode(struct arm_frame *frame, uint8_t opcode, struct reader *rest) {
    enum {
        POP_R0_TO_R3 = 0xb1,
        LARGE_STEP = 0xb2,
        POP_OLD_RANGE = 0xb3,
        POP_HIGH_RANGE = 0xc8,
        POP_RANGE = 0xc9
    };
    enum { POP_OLD_FROM_D8 = 0xb8, POP_FROM_D8 = 0xd0, POP_AUTHENTICATION_CODE = 0xb4 };
    if (opcode == POP_R0_TO_R3)
        arm_pop(frame, read_u8(rest) & 0xf);
    else if (opcode == LARGE_STEP)
        arm_move_stack(frame, 0x204 + 4 * (int64_t)(uint32_t)read_uleb128(rest));
    else if (opcode == POP_OLD_RANGE || opcode == POP_HIGH_RANGE || opcode == POP_RANGE)
        arm_move_stack(frame, 8 * ((read_u8(rest) & 0xf) + 1) + (opcode == POP_OLD_RANGE ? 4 : 0));
    else if ((opcode & ~7) == POP_OLD_FROM_D8 || (opcode & ~7) == POP_FROM_D8)
        arm_move_stack(frame, 8 * ((opcode & 7) + 1) + (opcode < POP_FROM_D8 ? 4 : 0));
    else if (opcode == POP_AUTHENTICATION_CODE)
        arm_move_stack(frame, 4);
    else
        return false;
    return true;
}

static bool run_opcode(struct arm_frame *frame, uint8_t opcode, struct reader *rest) {
    enum {
        STEP_DOWN = 0x40,
        POP_MASK = 0x80,
        SET_STACK = 0x90,
        POP_FROM_R4 = 0xa0,
        WITH_LR = 8,
        FIRST_RARE = 0xb0
    };
    if (opcode < POP_MASK) {
        int64_t step = 4 * (opcode % STEP_DOWN) + 4;
        arm_move_stack(frame, opcode & STEP_DOWN ? -step : step);
    } else if (opcode < SET_STACK) {
        unsigned mask = (opcode & 0xfU) << 12 | (unsigned)read_u8(rest) << 4;
        arm_pop(frame, mask);
        return mask != 0; // which refuses to unwind
    } else if (opcode < POP_FROM_R4) {
        frame->values[ARM_SP] = frame->values[opcode & 0xf];
    } else if (opcode < FIRST_RARE) {
        arm_pop(frame, ((2U << (opcode & 7)) - 1) << 4 | (opcode & WITH_LR ? 1U << ARM_LR : 0));
    } else {
        return run_rare_opcode(frame, opcode, rest);
    }
    return true;
}

static bool run_program(const struct arm_tables *tables, struct arm_frame *frame) {
    enum { FINISH = 0xb0 };
    struct program program = {.size = 0};
    if (!find_program(tables, frame->address, &program))
        return false;
    for (struct reader rest = reader_of(program.bytes, program.size); rest.left > 0;) {
        uint8_t opcode = read_u8(&rest);
        if (opcode == FINISH)
            break;
        if (!run_opcode(frame, opcode, &rest) || rest.overrun)
            return false;
    }
    if (is_register(frame->values[ARM_PC], ARM_PC))
        frame->values[ARM_PC] = frame->values[ARM_LR];
    return true;
}

// A sample does not say. Without a symbol, go by the condition "always", which starts most A32 instructions.
static bool runs_thumb(struct location location) {
    enum { ALWAYS = 0xe };
    uint32_t words[8];
    if (location.address % 4)
        return true;
    if (location_symbol(location) || !read_code(location.binary, location.address, words, sizeof words))
        return isa_at(location) == ISA_T32;
    size_t unconditional = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        unconditional += words[i] >> 28 == ALWAYS;
    return unconditional <= COUNT_OF(words) / 2;
}

static enum arm_outcome start_frame(struct arm_frame *frame, const struct rule_request *request) {
    *frame = (struct arm_frame){.address = instruction_of(request).address};
    for (unsigned number = 0; number < ARM_REGISTER_COUNT; number++)
        frame->values[number] = sum_of(number, 0);
    if (request->is_return_address)
        return ARM_IN_BODY;
    frame->is_thumb = runs_thumb(request->location);
    return arm_follow_code(frame, request->location.binary);
}

static bool make_rule(const struct arm_frame *frame, const struct rule_request *request, struct rule *rule) {
    rule->origin = FRAME_UNWIND_TABLE;
    rule->is_exact = request->is_return_address;
    rule->cfa = frame->values[ARM_SP];
    rule->return_address = frame->values[ARM_PC];
    for (unsigned number = 4; number <= ARM_FP; number++) // those that a call preserves
        if (!is_register(frame->values[number], number))
            rule_set(rule, number, frame->values[number]);
    return rule->cfa.kind != OPERAND_UNKNOWN && rule->return_address.kind != OPERAND_UNKNOWN;
}

bool rule_from_arm_epilogue(const struct rule_request *request, struct rule *rule) {
    struct arm_frame frame;
    return start_frame(&frame, request) == ARM_RETURNED && make_rule(&frame, request, rule);
}

bool rule_from_arm_tables(const struct arm_tables *tables, const struct rule_request *request,
                          struct rule *rule) {
    struct arm_frame frame;
    return start_frame(&frame, request) == ARM_IN_BODY && run_program(tables, &frame) &&
           make_rule(&frame, request, rule);
}
