// Rules for code that has no tables, but whose frame an ABI lays down.
#include "decoder/base/reader.h"
#include "decoder/unwind/rule.h"

// Where the interrupted registers lie in the frame that Linux pushes for a signal handler.
enum { SIGNAL_INFO_SIZE = 128, ARM64_REGISTERS_IN_CONTEXT = 184, ARM_REGISTERS_IN_CONTEXT = 32 };
enum { ARM_SIGRETURN = 119, ARM_RT_SIGRETURN = 173 };

// The registers are in order, and the pc comes after them.
static bool restore_context(enum architecture architecture, int64_t offset, struct rule *rule) {
    const struct machine_model *model = &machine_models[architecture];
    rule->origin = FRAME_SIGNAL_CONTEXT;
    rule->is_exact = true;
    rule->cfa = sum_of(model->stack_pointer, 0);
    for (unsigned number = 0; number < model->register_count; number++, offset += model->word_size)
        rule_set(rule, number, word_at(model->stack_pointer, offset));
    rule->return_address = word_at(model->stack_pointer, offset);
    return true;
}

// The number of the system call that the code makes at once, or 0.
static unsigned arm_system_call(const uint8_t *code) {
    uint32_t first = load_u32(code), second = load_u32(code + 4);
    if ((first & ~0xffU) == 0xe3a07000 && second >> 24 == 0xef) // mov r7, #n; svc
        return first & 0xff;
    if ((first & ~0xffU) == 0xdf002700) // the same in Thumb
        return first & 0xff;
    if ((first & 0xff00ffff) == 0x0700f04f && (uint16_t)second == 0xdf00) // with mov.w
        return (unsigned)bits_of(first, 23, 16);
    return 0;
}

static bool is_signal_return_at(const struct rule_request *request, uint64_t address, struct rule *rule) {
    uint8_t code[8];
    if (!read_code(request->location.binary, address, code, sizeof code))
        return false;
    if (request->architecture == ARCH_ARM64) // mov x8, #__NR_rt_sigreturn; svc #0
        return load_u64(code) == 0xd4000001d2801168 &&
               restore_context(ARCH_ARM64, SIGNAL_INFO_SIZE + ARM64_REGISTERS_IN_CONTEXT, rule);
    unsigned call = arm_system_call(code);
    if (call != ARM_SIGRETURN && call != ARM_RT_SIGRETURN)
        return false;
    return restore_context(
        ARCH_ARM, (call == ARM_RT_SIGRETURN ? SIGNAL_INFO_SIZE : 0) + ARM_REGISTERS_IN_CONTEXT, rule);
}

// On x86 the C library and the vdso have tables for this. A thread can be interrupted before either of the
// two instructions, or in the system call.
bool rule_for_signal_return(const struct rule_request *request, struct rule *rule) {
    if (request->architecture != ARCH_ARM64 && request->architecture != ARCH_ARM)
        return false;
    uint64_t address = request->location.address;
    if (is_signal_return_at(request, address, rule))
        return true;
    if (request->is_return_address)
        return false;
    return is_signal_return_at(request, address - 4, rule) ||
           (request->architecture == ARCH_ARM64 && is_signal_return_at(request, address - 8, rule));
}

// A PLT stub only jumps, so everything is as the call left it.
bool rule_for_stub(const struct rule_request *request, struct rule *rule) {
    const struct machine_model *model = &machine_models[request->architecture];
    const struct symbol *symbol = request->is_return_address ? NULL : location_symbol(request->location);
    if (!symbol || symbol->type != SYMBOL_PLT)
        return false;
    if (request->architecture == ARCH_ARM64 || request->architecture == ARCH_ARM) {
        rule->origin = FRAME_LINK_REGISTER;
        rule->cfa = sum_of(model->stack_pointer, 0);
        rule->return_address = sum_of(request->architecture == ARCH_ARM ? ARM_LR : ARM64_LR, 0);
        return true;
    }
    // A lazy stub goes on to push a number.
    enum { PUSH_IMMEDIATE = 0x68, PUSH_SIZE = 5, JUMP_RELATIVE = 0xe9 };
    uint8_t code[PUSH_SIZE + 1];
    bool has_pushed =
        read_code(request->location.binary, request->location.address - PUSH_SIZE, code, sizeof code) &&
        code[0] == PUSH_IMMEDIATE && code[PUSH_SIZE] == JUMP_RELATIVE;
    rule->origin = FRAME_LINK_REGISTER;
    rule->cfa = sum_of(model->stack_pointer, (int64_t)(1 + has_pushed) * model->word_size);
    rule->return_address = word_at(SLOT_CFA, -model->word_size);
    return true;
}

// The frame pointer points at the caller's, and the return address follows. On arm64 that pair may lie
// anywhere in the frame, so the caller's stack pointer stays unknown. 32-bit Arm has no one layout.
bool rule_for_frame_pointer(enum architecture architecture, struct rule *rule) {
    const struct machine_model *model = &machine_models[architecture];
    if (architecture == ARCH_ARM)
        return false;
    rule->origin = FRAME_POINTER;
    rule->cfa = sum_of(model->frame_pointer, (int64_t)2 * model->word_size);
    rule->return_address = word_at(model->frame_pointer, model->word_size);
    rule_set(rule, model->frame_pointer, word_at(model->frame_pointer, 0));
    if (architecture == ARCH_ARM64)
        rule_set(rule, ARM64_SP, (struct operand){0});
    return true;
}

// `end` is just past the instruction. An indirect call is 0xff, a byte with 2 in its middle bits, and what
// that byte's addressing mode adds.
static bool ends_x86_call(const uint8_t *end) {
    enum { CALL_RELATIVE = 0xe8, GROUP_5 = 0xff, CALL_IN_GROUP = 2 };
    static const int indirect_sizes[] = {2, 3, 4, 6, 7};
    for (size_t i = 0; i < COUNT_OF(indirect_sizes); i++)
        if (end[-indirect_sizes[i]] == GROUP_5 && bits_of(end[1 - indirect_sizes[i]], 5, 3) == CALL_IN_GROUP)
            return true;
    return end[-5] == CALL_RELATIVE;
}

static bool is_arm_call(uint32_t last, bool is_thumb) {
    if (is_thumb) // bl or blx, or blx with a register in the second half
        return (last & 0xc000f800) == 0xc000f000 || (last >> 16 & 0xff87) == 0x4780;
    return (last & 0x0f000000) == 0x0b000000 || last >> 25 == 0x7d || (last & 0x0ffffff0) == 0x012fff30;
}

bool follows_call(const struct rule_request *request) {
    uint8_t code[8];
    if (!read_code(request->location.binary, request->location.address - sizeof code, code, sizeof code))
        return true;
    uint32_t last = load_u32(code + 4);
    switch (request->architecture) {
    case ARCH_ARM64: // bl, or blr with or without authentication
        return (last & 0xfc000000) == 0x94000000 || (last & 0xfefff000) == 0xd63f0000;
    case ARCH_ARM: return is_arm_call(last, request->is_thumb);
    default: return ends_x86_call(code + sizeof code);
    }
}
