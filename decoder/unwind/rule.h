// How to get from a frame's registers to its caller's, at one address. Every source of unwinding information
// is turned into this form, so the unwinder itself knows none of them.
#pragma once

#include "decoder/symbols/code.h"
#include "decoder/unwind/frame.h"

#include <elfutils/libdw.h>

enum architecture { ARCH_ARM64, ARCH_ARM, ARCH_X86_64, ARCH_X86 };

// Registers go by their DWARF numbers, which are all below these.
enum { SLOT_VECTOR_GRANULES = 32, SLOT_CFA, SLOT_COUNT };
enum { ARM64_FP = 29, ARM64_LR = 30, ARM64_SP = 31, ARM64_DWARF_VECTOR_GRANULES = 46 };
enum { ARM_THUMB_FP = 7, ARM_FP = 11, ARM_IP = 12, ARM_SP = 13, ARM_LR = 14, ARM_PC = 15 };
enum { X86_64_BP = 6, X86_64_SP = 7, X86_64_PC = 16, X86_SP = 4, X86_BP = 5, X86_PC = 8 };

// What the unwinder needs to know of an architecture.
struct machine_model {
    uint16_t elf_machine;
    uint8_t word_size, register_count, stack_pointer, frame_pointer;
};

extern const struct machine_model machine_models[];

enum operand_kind { OPERAND_UNKNOWN, OPERAND_SUM, OPERAND_EXPRESSION };

// A value in terms of the frame's registers: `base` plus `offset`, or an expression. If `is_loaded`, it is
// the word that the stack has at that address.
struct operand {
    uint8_t kind, base;
    bool is_loaded;
    uint8_t target; // in a rule's list, the caller's register that has the value
    int32_t offset; // for an expression, how many operations it has
    const Dwarf_Op *operations;
};

// Registers that are not listed keep their values, and the caller's stack pointer is the CFA.
struct rule {
    uint8_t end;         // enum chain_end; not 0 where there is no caller to be found
    uint8_t origin;      // enum frame_origin, of the caller's frame
    bool is_exact;       // else the caller counts only if it can be a return address
    bool may_be_resumed; // a call, or the kernel's delivery of a signal, can return to this address
    uint32_t count;
    struct operand cfa, return_address;
    struct operand registers[SLOT_COUNT]; // a kept rule has room only for `count`
};

// Where a rule is wanted.
struct rule_request {
    enum architecture architecture;
    struct location location; // of the frame's own address
    bool is_return_address;   // else the thread was interrupted there
    bool is_thumb;            // known only for a return address
};

static inline struct operand sum_of(unsigned base, int64_t offset) {
    return (struct operand){.kind = offset == (int32_t)offset ? OPERAND_SUM : OPERAND_UNKNOWN,
                            .base = (uint8_t)base,
                            .offset = (int32_t)offset};
}

static inline struct operand word_at(unsigned base, int64_t offset) {
    struct operand operand = sum_of(base, offset);
    operand.is_loaded = true;
    return operand;
}

static inline bool is_register(struct operand operand, unsigned number) {
    return operand.kind == OPERAND_SUM && operand.base == number && !operand.offset && !operand.is_loaded;
}

static inline void rule_set(struct rule *rule, unsigned target, struct operand value) {
    value.target = (uint8_t)target;
    rule->registers[rule->count++] = value;
}

// Where the instruction is that the frame stands for.
static inline struct location instruction_of(const struct rule_request *request) {
    struct location location = request->location;
    location.address -= request->is_return_address;
    return location;
}

// False unless all the bytes are there.
static inline bool read_code(struct binary *binary, uint64_t address, void *buffer, size_t size) {
    struct code_span span = code_span_of((struct location){.binary = binary, .address = address});
    return code_span_read(&span, address, buffer, size) == size;
}

// rule_book.c: works the rule out on first use. It lasts as long as the binary. NULL on failure.
const struct rule *find_rule(const struct rule_request *request);

// The sources of rules. Each fills in a zeroed rule, or returns false and leaves it in any state.

// call_frame_info.c: .eh_frame and .debug_frame. Call these inside with_libdw.
struct call_frame_info *call_frame_info_new(struct binary *binary);
void call_frame_info_free(struct call_frame_info *info);
bool rule_from_call_frame_info(struct call_frame_info *info, const struct rule_request *request,
                               struct rule *rule);

// known_code.c: code that has no tables, but whose frame is known.
bool rule_for_signal_return(const struct rule_request *request, struct rule *rule);
bool rule_for_stub(const struct rule_request *request, struct rule *rule);
bool rule_for_frame_pointer(enum architecture architecture, struct rule *rule);
// True also where the code is not available.
bool follows_call(const struct rule_request *request);

// arm_tables.c
// For a function that returns without a further call. Compilers describe epilogues badly even in
// .debug_frame.
bool rule_from_arm_epilogue(const struct rule_request *request, struct rule *rule);
// .ARM.exidx.
struct arm_tables *arm_tables_new(struct binary *binary);
void arm_tables_free(struct arm_tables *tables);
bool rule_from_arm_tables(const struct arm_tables *tables, const struct rule_request *request,
                          struct rule *rule);
