#include "decoder/sample/user_state.h"

// Bits of perf's register mask.
enum { PERF_ARM_PC = 15, PERF_ARM64_LR = 30, PERF_ARM64_SP = 31, PERF_ARM64_PC = 32, PERF_ARM64_VG = 46 };
enum { PERF_AX, PERF_BX, PERF_CX, PERF_DX, PERF_SI, PERF_DI, PERF_BP, PERF_SP, PERF_X86_PC, PERF_R8 = 16 };

static bool find_architecture(enum machine machine, uint64_t abi, enum architecture *architecture) {
    switch (machine) {
    case MACHINE_ARM: *architecture = ARCH_ARM; return true;
    case MACHINE_ARM64: *architecture = abi == ABI_32 ? ARCH_ARM : ARCH_ARM64; return true;
    case MACHINE_X86: *architecture = ARCH_X86; return true;
    case MACHINE_X86_64: *architecture = abi == ABI_32 ? ARCH_X86 : ARCH_X86_64; return true;
    default: return false;
    }
}

// On Arm, perf and DWARF number the registers alike.
static unsigned perf_number(enum architecture architecture, unsigned dwarf_number) {
    static const uint8_t x86_64[] = {PERF_AX, PERF_DX, PERF_CX, PERF_BX, PERF_SI, PERF_DI, PERF_BP, PERF_SP};
    static const uint8_t x86[] = {PERF_AX, PERF_CX, PERF_DX, PERF_BX, PERF_SP, PERF_BP, PERF_SI, PERF_DI};
    if (architecture == ARCH_X86)
        return x86[dwarf_number];
    if (architecture != ARCH_X86_64)
        return dwarf_number;
    return dwarf_number < COUNT_OF(x86_64) ? x86_64[dwarf_number]
                                           : PERF_R8 + dwarf_number - (unsigned)COUNT_OF(x86_64);
}

// The values that a sample has, by their bits in the mask.
struct spread_registers {
    uint64_t mask, values[64];
};

static void take(struct thread_state *state, unsigned slot, const struct spread_registers *from,
                 unsigned number) {
    if (from->mask >> number & 1)
        state_set(state, slot, state_word(state, from->values[number]));
}

// An arm64 kernel offers a 32-bit process's sp, lr and pc in the 64-bit slots too, and old ones only there.
static unsigned pc_number(enum architecture architecture, uint64_t mask) {
    if (architecture == ARCH_X86 || architecture == ARCH_X86_64)
        return PERF_X86_PC;
    return architecture == ARCH_ARM64 || mask >> PERF_ARM64_PC & 1 ? PERF_ARM64_PC : PERF_ARM_PC;
}

static bool take_registers(struct thread_state *state, struct registers registers) {
    struct spread_registers spread;
    spread.mask = registers.mask;
    const uint8_t *value = registers.values;
    for (uint64_t left = registers.mask; left; left &= left - 1, value += 8)
        spread.values[__builtin_ctzll(left)] = load_u64(value);
    if (state->architecture == ARCH_ARM) {
        take(state, ARM_SP, &spread, PERF_ARM64_SP);
        take(state, ARM_LR, &spread, PERF_ARM64_LR);
    } else if (state->architecture == ARCH_ARM64) {
        take(state, SLOT_VECTOR_GRANULES, &spread, PERF_ARM64_VG);
    }
    for (unsigned slot = 0; slot < machine_models[state->architecture].register_count; slot++)
        take(state, slot, &spread, perf_number(state->architecture, slot));
    return registers_get(registers, pc_number(state->architecture, spread.mask), &state->pc);
}

static bool make_state(enum machine machine, struct registers registers, struct reader stack,
                       struct thread_state *state) {
    if (!registers.mask || !find_architecture(machine, registers.abi, &state->architecture))
        return false;
    unsigned stack_pointer = machine_models[state->architecture].stack_pointer;
    state->known = state->values[SLOT_CFA] = 0;
    if (!take_registers(state, registers) || !state_knows(state, stack_pointer))
        return false;
    state->pc = state_word(state, state->pc);
    state->stack_start = state->values[stack_pointer];
    state->stack = stack.at;
    state->stack_size = stack.left;
    return true;
}

// The room for the copy, the copy, and how much of the room it fills.
static struct reader read_stack(struct reader *bytes) {
    struct reader stack = read_section(bytes, read_u64(bytes));
    uint64_t filled = stack.left ? read_u64(bytes) : 0;
    stack.left = MIN(stack.left, filled);
    return stack;
}

bool sample_user_state(const struct sample_batch *batch, const struct sample *sample,
                       struct thread_state *state) {
    if (!sample_has(sample, SAMPLE_USER_STACK))
        return false;
    struct reader rest = reader_of(batch->bytes.items + sample->user_stack,
                                   sample->user_stack ? batch->bytes.count - sample->user_stack : 0);
    return make_state(recording_of_samples(batch)->machine, sample_registers(batch, sample, REGISTERS_USER),
                      read_stack(&rest), state);
}

bool sample_failed_unwinding(struct sample_batch *batch, const struct sample *sample,
                             struct failed_unwinding *kept) {
    const struct recording *recording = recording_of_samples(batch);
    const struct extent *record = map_get(&recording->unwinding_results, (uint64_t)sample->time);
    kept->error = 0;
    kept->has_state = false;
    batch->kept_unwinding.count = 0;
    if (!record || !file_read_onto(record->file, record->offset, record->size, &batch->kept_unwinding))
        return !record;
    struct reader body = reader_of(batch->kept_unwinding.items, batch->kept_unwinding.count);
    read_array(&body, 2, 8); // the time, and how long it took
    kept->error = read_u64(&body);
    read_array(&body, 3, 8); // where it failed, and the bounds of the stack
    struct registers registers = {.abi = read_u64(&body)};
    registers.mask = read_u64(&body);
    registers.values = read_array(&body, (uint64_t)__builtin_popcountll(registers.mask), 8);
    struct reader stack = read_stack(&body);
    kept->has_state = !body.overrun && make_state(recording->machine, registers, stack, &kept->state);
    return true;
}

const char *unwinding_error_name(uint64_t error) {
    static const char *const names[] = {NULL,
                                        "error 1, invalid memory",
                                        "error 2, unusable unwinding information",
                                        "error 3, unsupported",
                                        "error 4, invalid map",
                                        "error 5, too many frames",
                                        "error 6, repeated frame",
                                        "error 7, invalid ELF file"};
    return error < COUNT_OF(names) ? names[error] : "another error";
}
