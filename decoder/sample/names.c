// The words for the numbers in a sample.
#include "decoder/sample/sample.h"

enum { ARM_SP = 13, ARM_LR = 14, ARM_PC = 15, ARM64_LR = 30, ARM64_SP = 31, ARM64_PC = 32 };
enum { X86_SP = 7, X86_R8 = 16, X86_XMM0 = 32 };

// clang-format off
static const char *const arm[64] = {
    "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "fp", "ip", "sp", "lr", "pc"};

static const char *const arm64[64] = {
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
    "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29",
    "lr", "sp", "pc", [46] = "vg"};

#define XMM(n) "xmm" #n "_low", "xmm" #n "_high"
static const char *const x86[64] = {
    "ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip", "flags", "cs", "ss", "ds", "es", "fs", "gs",
    "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
    [X86_XMM0] = XMM(0), XMM(1), XMM(2), XMM(3), XMM(4), XMM(5), XMM(6), XMM(7),
    XMM(8), XMM(9), XMM(10), XMM(11), XMM(12), XMM(13), XMM(14), XMM(15)};

static const char *const branch_types[16] = {
    NULL, "conditional", "jump", "indirect_jump", "call", "indirect_call", "return", "syscall", "sysret",
    "conditional_call", "conditional_return", "exception_return", "irq", "system_error", "no_transaction"};

static const char *const extended_branch_types[16] = {
    "alignment_fault", "data_fault", "instruction_fault", "fiq", "debug_halt", "debug_exit",
    "instruction_debug", "data_debug"};

static const char *const levels_by_number[16] = {
    NULL, "l1d", "l2", "l3", "l4", [8] = "uncached", "cxl", "io", "cache", "fill_buffer", "dram", "pmem"};

static const char *const levels_by_flag[] = {
    "l1d", "fill_buffer", "l2", "l3", "dram", "remote_dram", "remote_dram", "remote_cache", "remote_cache",
    "io", "uncached"};
// clang-format on

// An arm64 kernel offers a 32-bit process's sp, lr and pc in both their 32-bit and their 64-bit slots. Old
// kernels fill the 32-bit pc slot with something else, so for pc the 64-bit slot wins.
static const char *compat_name(uint64_t mask, unsigned number) {
    switch (number) {
    case ARM_PC: return mask >> ARM64_PC & 1 ? NULL : "pc";
    case ARM64_PC: return "pc";
    case ARM64_SP: return mask >> ARM_SP & 1 ? NULL : "sp";
    case ARM64_LR: return mask >> ARM_LR & 1 ? NULL : "lr";
    default: return arm[number];
    }
}

const char *register_name(enum machine machine, struct registers registers, unsigned number) {
    bool is_32_bit = registers.abi == ABI_32;
    switch (machine) {
    case MACHINE_ARM: return arm[number];
    case MACHINE_ARM64: return is_32_bit ? compat_name(registers.mask, number) : arm64[number];
    case MACHINE_X86:
    case MACHINE_X86_64: return is_32_bit && number >= X86_R8 && number < X86_XMM0 ? NULL : x86[number];
    default: return NULL;
    }
}

static unsigned stack_pointer_number(enum machine machine, struct registers registers) {
    if (machine == MACHINE_ARM64)
        return registers.abi == ABI_32 && registers.mask >> ARM_SP & 1 ? ARM_SP : ARM64_SP;
    return machine == MACHINE_ARM ? ARM_SP : X86_SP;
}

// The registers at the interrupt go with the sample's pc; the user's do so only in user mode, but may be all
// there is.
bool sample_stack_pointer(const struct sample_batch *batch, const struct sample *sample, uint64_t *value) {
    enum machine machine = batch->batch.stream->input->recording->machine;
    for (int set = REGISTERS_INTERRUPT; set >= REGISTERS_USER && machine != MACHINE_UNKNOWN; set--) {
        struct registers registers = sample_registers(batch, sample, (enum register_set)set);
        if (registers_get(registers, stack_pointer_number(machine, registers), value))
            return true;
    }
    return false;
}

const char *cpu_mode_name(enum cpu_mode mode) {
    static const char *const names[8] = {NULL, "kernel", "user", "hypervisor", "guest_kernel", "guest_user"};
    return names[mode];
}

const char *branch_type_name(uint64_t flags) {
    enum { TYPE_IS_EXTENDED = 15 };
    uint64_t type = bits_of(flags, 23, 20), extended_type = bits_of(flags, 29, 26);
    return type == TYPE_IS_EXTENDED ? extended_branch_types[extended_type] : branch_types[type];
}

// Where the data was found. A level that is only known to have missed is not that.
const char *memory_level_name(uint64_t data_source) {
    enum { LEVEL_MISS = 4, FIRST_LEVEL_FLAG = 3 };
    enum { NUMBER_L4 = 4, NUMBER_ANY_CACHE = 11, NUMBER_DRAM = 13 };
    uint64_t flags = bits_of(data_source, 18, 5), number = bits_of(data_source, 36, 33);
    bool is_remote = bits_of(data_source, 37, 37);
    if (flags & LEVEL_MISS)
        return NULL;
    if (!levels_by_number[number]) {
        uint64_t levels = flags >> FIRST_LEVEL_FLAG;
        return levels ? levels_by_flag[__builtin_ctzll(levels)] : NULL;
    }
    if (is_remote && number == NUMBER_DRAM)
        return "remote_dram";
    if (is_remote && (number <= NUMBER_L4 || number == NUMBER_ANY_CACHE))
        return "remote_cache";
    return levels_by_number[number];
}

const char *frame_origin_name(enum frame_origin origin) {
    static const char *const names[] = {
        [FRAME_RECORDED] = "recorded",           [FRAME_REGISTERS] = "registers",
        [FRAME_UNWIND_TABLE] = "unwind_table",   [FRAME_POINTER] = "frame_pointer",
        [FRAME_LINK_REGISTER] = "link_register", [FRAME_SIGNAL_CONTEXT] = "signal_context",
        [FRAME_BRANCH_STACK] = "branch_stack"};
    return names[origin];
}

const char *frame_kind_name(enum frame_kind kind) {
    switch (kind) {
    case FRAME_JIT: return "jit";
    case FRAME_INTERPRETED: return "interpreted";
    case FRAME_RUNTIME: return "runtime";
    default: return "native";
    }
}

const char *chain_end_name(enum chain_end end) {
    static const char *const names[] = {[CHAIN_COMPLETE] = "complete",
                                        [CHAIN_DUMP_ENDED] = "dump_ended",
                                        [CHAIN_NO_BINARY] = "no_binary",
                                        [CHAIN_NO_RULE] = "no_rule"};
    return names[end];
}
