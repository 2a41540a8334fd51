// Follows 32-bit Arm code forwards from where a thread was interrupted, which may be in a prologue or an
// epilogue. Any path will do, since all paths agree on the frame, and only what builds or takes down a frame
// matters: whatever else a function does to a preserved register, it undoes by loading it from the stack.
#include "decoder/base/reader.h"
#include "decoder/unwind/arm_frame.h"

enum { MAX_STEPS = 2048, ALWAYS = 0xe };

// The state of following one path.
struct path {
    struct arm_frame *frame;
    struct binary *binary;
    uint64_t next;        // address
    unsigned conditional; // how many instructions of an IT block are left, which this path skips
    uint64_t choices;     // 0 until the path has gone round a loop; then bits that choose among branches
};

// A load or store of one register or two, at the stack pointer.
struct transfer {
    bool is_load, is_pair, is_indexed_before, writes_back;
    unsigned first, second;
    int64_t offset;
};

static bool is_same_address(struct operand a, struct operand b) {
    return a.kind == OPERAND_SUM && b.kind == OPERAND_SUM && a.base == b.base && a.offset == b.offset;
}

void arm_load(struct arm_frame *frame, unsigned target, struct operand address) {
    for (unsigned number = 0; number < ARM_REGISTER_COUNT; number++)
        if (is_same_address(frame->stored_at[number], address)) {
            frame->values[target] = sum_of(number, 0);
            return;
        }
    address.is_loaded = true;
    frame->values[target] = address;
}

static void store(struct arm_frame *frame, unsigned source, struct operand address) {
    if (is_register(frame->values[source], source) && frame->stored_at[source].kind == OPERAND_UNKNOWN)
        frame->stored_at[source] = address;
}

void arm_pop(struct arm_frame *frame, unsigned mask) {
    struct operand address = arm_add(frame->values[ARM_SP], 0);
    arm_move_stack(frame, (int64_t)4 * __builtin_popcount(mask));
    for (; mask; mask &= mask - 1, address = arm_add(address, 4))
        arm_load(frame, (unsigned)__builtin_ctz(mask), address);
}

static enum arm_outcome pop(struct arm_frame *frame, unsigned mask) {
    arm_pop(frame, mask);
    return mask >> ARM_PC & 1 ? ARM_RETURNED : ARM_GOES_ON;
}

static enum arm_outcome push(struct arm_frame *frame, unsigned mask) {
    arm_move_stack(frame, (int64_t)-4 * __builtin_popcount(mask));
    for (struct operand address = frame->values[ARM_SP]; mask;
         mask &= mask - 1, address = arm_add(address, 4))
        store(frame, (unsigned)__builtin_ctz(mask), address);
    return ARM_GOES_ON;
}

static enum arm_outcome transfer(struct arm_frame *frame, struct transfer what) {
    struct operand address = arm_add(frame->values[ARM_SP], what.is_indexed_before ? what.offset : 0);
    void (*move)(struct arm_frame *, unsigned, struct operand) = what.is_load ? arm_load : store;
    if (what.writes_back)
        arm_move_stack(frame, what.offset);
    move(frame, what.first, address);
    if (what.is_pair)
        move(frame, what.second, arm_add(address, 4));
    return what.is_load && what.first == ARM_PC ? ARM_RETURNED : ARM_GOES_ON;
}

// LLVM takes a frame down by way of r4.
static bool holds_frame_address(unsigned number) {
    return number == 4 || number == ARM_SP || number == ARM_THUMB_FP || number == ARM_FP;
}

static enum arm_outcome add(struct arm_frame *frame, unsigned target, unsigned source, int64_t amount) {
    if (holds_frame_address(target))
        frame->values[target] =
            holds_frame_address(source) ? arm_add(frame->values[source], amount) : (struct operand){0};
    return ARM_GOES_ON;
}

// For an instruction that works out something that is not followed here. The pc is so set only by a switch.
static enum arm_outcome overwrite(struct arm_frame *frame, unsigned target) {
    if (target == ARM_SP)
        frame->values[ARM_SP] = (struct operand){0};
    return target == ARM_PC ? ARM_IN_BODY : ARM_GOES_ON;
}

static enum arm_outcome return_to_caller(struct arm_frame *frame) {
    frame->values[ARM_PC] = frame->values[ARM_LR];
    return ARM_RETURNED;
}

// GCC ends a large switch in Thumb code by adding to a register and jumping to it.
static bool ends_switch(const struct path *path, unsigned number) {
    uint16_t before;
    if (!path->frame->is_thumb || !read_code(path->binary, path->frame->address - 2, &before, sizeof before))
        return false;
    return before >> 8 == 0x44 && (bits_of(before, 7, 7) << 3 | bits_of(before, 2, 0)) == number;
}

// Once the link register is back, a jump is a tail call. Before that it could as well be a computed goto.
static enum arm_outcome jump_to_register(struct path *path, unsigned number) {
    struct arm_frame *frame = path->frame;
    if (number == ARM_PC && frame->is_thumb) { // the start of a PLT stub
        path->next = (frame->address + 4) & ~(uint64_t)3;
        frame->is_thumb = false;
        return ARM_GOES_ON;
    }
    if (number == ARM_LR || frame->values[ARM_LR].is_loaded)
        return return_to_caller(frame);
    return ends_switch(path, number) ? ARM_IN_BODY : ARM_LOST;
}

// Falls through conditional branches until that turns out to lead round a loop.
static enum arm_outcome branch(struct path *path, int64_t distance, bool is_conditional) {
    const uint64_t pipeline = path->frame->is_thumb ? 4 : 8;
    if (path->choices || (!is_conditional && distance < 0))
        path->choices = hash_mix(path->choices, 0);
    if (!is_conditional || path->choices & 1)
        path->next = (uint32_t)(path->frame->address + pipeline + (uint64_t)distance);
    return ARM_GOES_ON;
}

static int64_t with_sign(uint64_t amount, bool is_positive) {
    return is_positive ? (int64_t)amount : -(int64_t)amount;
}

static uint32_t rotate_right(uint64_t value, uint64_t count) {
    return (uint32_t)(value * 0x100000001 >> count);
}

// vpush and vpop are the same in both instruction sets.
static bool moves_vector_registers(struct arm_frame *frame, uint32_t code) {
    bool is_push = (code & 0xffbf0e00) == 0xed2d0a00, is_pop = (code & 0xffbf0e00) == 0xecbd0a00;
    if (is_push || is_pop)
        arm_move_stack(frame, with_sign(4 * bits_of(code, 7, 0), is_pop));
    return is_push || is_pop;
}

static enum arm_outcome step_narrow_control(struct path *path, uint32_t code) {
    if ((code & 0xff80) == 0x4780 || code >> 8 == 0xde) // blx; udf
        return ARM_IN_BODY;
    if ((code & 0xff80) == 0x4700 || (code & 0xff87) == 0x4687) // bx; mov pc
        return jump_to_register(path, (unsigned)bits_of(code, 6, 3));
    if (code >> 12 == 0xd && bits_of(code, 11, 8) < ALWAYS) // b<cond>
        return branch(path, 2 * sign_extend(code, 8), true);
    if ((code & 0xf800) == 0xe000) // b
        return branch(path, 2 * sign_extend(code, 11), false);
    if ((code & 0xf500) == 0xb100) // cbz, cbnz
        return branch(path, (int64_t)(bits_of(code, 9, 9) << 6 | bits_of(code, 7, 3) << 1), true);
    if (code >> 8 == 0xbf && code & 0xf) // it
        path->conditional = 4 - (unsigned)__builtin_ctz(code & 0xf);
    return ARM_GOES_ON;
}

static enum arm_outcome step_narrow(struct path *path, uint32_t code) {
    struct arm_frame *frame = path->frame;
    unsigned low = (unsigned)bits_of(code, 10, 8),
             any = (unsigned)(bits_of(code, 7, 7) << 3 | bits_of(code, 2, 0));
    int64_t words = (int64_t)(4 * bits_of(code, 7, 0));
    if ((code & 0xfe00) == 0xb400)
        return push(frame, (code & 0xff) | (code >> 8 & 1) << ARM_LR);
    if ((code & 0xfe00) == 0xbc00)
        return pop(frame, (code & 0xff) | (code >> 8 & 1) << ARM_PC);
    if (code >> 8 == 0xb0) // add or sub sp, #n
        return add(frame, ARM_SP, ARM_SP, with_sign(4 * bits_of(code, 6, 0), !bits_of(code, 7, 7)));
    if ((code & 0xf800) == 0xa800) // add r, sp, #n
        return add(frame, low, ARM_SP, words);
    if (code >> 12 == 3) // adds or subs r, #n
        return add(frame, low, low, with_sign(bits_of(code, 7, 0), !bits_of(code, 11, 11)));
    if (code >> 12 == 9) // str or ldr r, [sp, #n]
        return transfer(frame, (struct transfer){.is_load = bits_of(code, 11, 11),
                                                 .is_indexed_before = true,
                                                 .first = low,
                                                 .offset = words});
    if (code >> 8 == 0x46 && any != ARM_PC) // mov
        return add(frame, any, (unsigned)bits_of(code, 6, 3), 0);
    if (code >> 8 == 0x44) // add r, r
        return overwrite(frame, any);
    return step_narrow_control(path, code);
}

static enum arm_outcome step_wide_branch(struct path *path, uint32_t code) {
    uint64_t sign = bits_of(code, 26, 26), j1 = bits_of(code, 13, 13), j2 = bits_of(code, 11, 11);
    uint64_t low = bits_of(code, 10, 0) << 1;
    if (bits_of(code, 14, 14)) // bl, blx
        return ARM_IN_BODY;
    if (bits_of(code, 12, 12)) {
        uint64_t high = sign << 2 | (j1 ^ sign ^ 1) << 1 | (j2 ^ sign ^ 1);
        return branch(path, sign_extend(high << 22 | bits_of(code, 25, 16) << 12 | low, 25), false);
    }
    if (bits_of(code, 25, 22) >= ALWAYS) // a hint or a barrier
        return ARM_GOES_ON;
    return branch(path, sign_extend(sign << 20 | j2 << 19 | j1 << 18 | bits_of(code, 21, 16) << 12 | low, 21),
                  true);
}

static enum arm_outcome step_wide_immediate(struct arm_frame *frame, uint32_t code) {
    unsigned target = (unsigned)bits_of(code, 11, 8), source = (unsigned)bits_of(code, 19, 16);
    uint64_t field = bits_of(code, 26, 26) << 11 | bits_of(code, 14, 12) << 8 | bits_of(code, 7, 0);
    uint32_t operation = code >> 16 & 0xfbe0;
    if (operation == 0xf200 || operation == 0xf2a0) // addw, subw
        return add(frame, target, source, with_sign(field, operation == 0xf200));
    bool is_repeated_byte = field >> 8 && !(field >> 10);                    // never the size of a frame
    if ((operation == 0xf100 || operation == 0xf1a0) && !is_repeated_byte) { // add.w, sub.w
        uint64_t amount = field >> 10 ? rotate_right(0x80 | (field & 0x7f), field >> 7) : field;
        return add(frame, target, source, with_sign(amount, operation == 0xf100));
    }
    return target == ARM_SP ? overwrite(frame, target) : ARM_GOES_ON;
}

// `code` has the first halfword in its upper half.
static enum arm_outcome step_wide(struct path *path, uint32_t code) {
    struct arm_frame *frame = path->frame;
    uint32_t first = code >> 16;
    struct transfer what = {.is_load = bits_of(code, 20, 20), .first = (unsigned)bits_of(code, 15, 12)};
    if (first == 0xe92d || first == 0xe8bd)
        return (what.is_load ? pop : push)(frame, code & 0xffff);
    if ((first & 0xf800) == 0xf000)
        return bits_of(code, 15, 15) ? step_wide_branch(path, code) : step_wide_immediate(frame, code);
    if ((first & 0xffef) == 0xf8cd) { // str.w or ldr.w r, [sp, #n]
        what.is_indexed_before = true;
        what.offset = (int64_t)bits_of(code, 11, 0);
        return transfer(frame, what);
    }
    if ((first & 0xffef) == 0xf84d && bits_of(code, 11, 11)) { // the same with indexing
        what.is_indexed_before = bits_of(code, 10, 10);
        what.writes_back = bits_of(code, 8, 8);
        what.offset = with_sign(bits_of(code, 7, 0), bits_of(code, 9, 9));
        return transfer(frame, what);
    }
    if ((first & 0xfe4f) == 0xe84d && first & 0x0120) { // strd, ldrd
        what.is_pair = true;
        what.second = (unsigned)bits_of(code, 11, 8);
        what.is_indexed_before = bits_of(code, 24, 24);
        what.writes_back = bits_of(code, 21, 21);
        what.offset = with_sign(4 * bits_of(code, 7, 0), bits_of(code, 23, 23));
        return transfer(frame, what);
    }
    if ((code & 0xfff0ffe0) == 0xe8d0f000 || (code & 0xff70f000) == 0xf850f000) // tbb, tbh; ldr pc
        return ARM_IN_BODY;
    if ((first & 0xfe00) == 0xea00 && bits_of(code, 11, 8) == ARM_SP) // arithmetic on registers
        return overwrite(frame, ARM_SP);
    moves_vector_registers(frame, code);
    return ARM_GOES_ON;
}

static enum arm_outcome step_a32_transfer(struct arm_frame *frame, uint32_t code, bool is_pair) {
    uint64_t amount = is_pair ? bits_of(code, 11, 8) << 4 | bits_of(code, 3, 0) : bits_of(code, 11, 0);
    unsigned first = (unsigned)bits_of(code, 15, 12);
    return transfer(frame,
                    (struct transfer){.is_load = is_pair ? !bits_of(code, 5, 5) : bits_of(code, 20, 20),
                                      .is_pair = is_pair,
                                      .is_indexed_before = bits_of(code, 24, 24),
                                      .writes_back = !bits_of(code, 24, 24) || bits_of(code, 21, 21),
                                      .first = first,
                                      .second = (first + 1) % ARM_REGISTER_COUNT,
                                      .offset = with_sign(amount, bits_of(code, 23, 23))});
}

static enum arm_outcome step_a32(struct path *path, uint32_t code) {
    struct arm_frame *frame = path->frame;
    unsigned target = (unsigned)bits_of(code, 15, 12), source = (unsigned)bits_of(code, 19, 16);
    if (code >> 25 == 0x7d || code >> 24 == 0xeb || code >> 4 == 0xe12fff3) // blx, bl
        return ARM_IN_BODY;
    if (bits_of(code, 27, 24) == 0xa)
        return branch(path, 4 * sign_extend(code, 24), code >> 28 != ALWAYS);
    if (code >> 28 != ALWAYS || moves_vector_registers(frame, code))
        return ARM_GOES_ON;
    if (code >> 16 == 0xe92d || code >> 16 == 0xe8bd)
        return (bits_of(code, 20, 20) ? pop : push)(frame, code & 0xffff);
    if (code >> 4 == 0xe12fff1 || code >> 4 == 0xe1a0f00) // bx; mov pc
        return jump_to_register(path, code & 0xf);
    if ((code & 0x0e4f0000) == 0x040d0000 || (code & 0x0e5f00d0) == 0x004d00d0) // at sp: str, ldr; strd, ldrd
        return step_a32_transfer(frame, code, !bits_of(code, 26, 26));
    if ((code & 0x0c50f000) == 0x0410f000) // ldr pc: the end of a PLT stub, or a switch
        return source == ARM_IP ? return_to_caller(frame) : ARM_IN_BODY;
    if (code >> 20 == 0xe28 || code >> 20 == 0xe24) // add, sub
        return add(frame, target, source,
                   with_sign(rotate_right(code & 0xff, 2 * bits_of(code, 11, 8)), code >> 20 == 0xe28));
    if ((code & 0xffff0ff0) == 0xe1a00000) // mov
        return add(frame, target, code & 0xf, 0);
    bool is_arithmetic = code >> 20 == 0xe08 || code >> 20 == 0xe04 || code >> 20 == 0xe3c; // add, sub, bic
    return is_arithmetic && (code & 0x02000090) != 0x90 ? overwrite(frame, target) : ARM_GOES_ON;
}

static enum arm_outcome step(struct path *path) {
    enum { FIRST_WIDE = 0xe800 };
    struct arm_frame *frame = path->frame;
    uint16_t halves[2] = {0};
    if (!read_code(path->binary, frame->address, halves, sizeof *halves))
        return ARM_LOST;
    size_t size = frame->is_thumb && halves[0] < FIRST_WIDE ? 2 : 4;
    if (!read_code(path->binary, frame->address, halves, size))
        return ARM_LOST;
    path->next = frame->address + size;
    if (path->conditional) {
        path->conditional--;
        return ARM_GOES_ON;
    }
    if (!frame->is_thumb)
        return step_a32(path, load_u32(halves));
    return size == 2 ? step_narrow(path, halves[0]) : step_wide(path, (uint32_t)halves[0] << 16 | halves[1]);
}

enum arm_outcome arm_follow_code(struct arm_frame *frame, struct binary *binary) {
    struct path path = {.frame = frame, .binary = binary};
    for (int steps = 0; steps < MAX_STEPS; steps++) {
        enum arm_outcome outcome = step(&path);
        if (outcome != ARM_GOES_ON)
            return outcome;
        frame->address = path.next;
    }
    return ARM_IN_BODY; // of a loop that never ends
}
