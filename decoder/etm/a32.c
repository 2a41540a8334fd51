#include "decoder/etm/a32.h"

#include "decoder/base/reader.h"

#define CONDITIONAL (KIND_CONDITIONAL | STEP_CONDITIONAL)
#define JUMP_BY_REGISTER (KIND_JUMP | STEP_INDIRECT)
#define RETURN (KIND_RETURN | STEP_INDIRECT)
#define EXCEPTION_RETURN (KIND_EXCEPTION_RETURN | STEP_INDIRECT)

// Where an opcode keeps its target, or why it has none.
enum form {
    NO_TARGET,
    NO_WAYPOINT, // it would match a later pattern, but is another instruction
    WAIT,
    A32_IMMEDIATE,
    A32_TO_T32,
    T32_8_BITS,
    T32_11_BITS,
    T32_20_BITS,
    T32_24_BITS,
    T32_TO_A32,
    T32_COMPARE,
    T32_LOOP_START,
    T32_LOOP_END,
};

// The first of a list that matches an opcode describes it.
struct pattern {
    uint32_t mask, value;
    uint8_t flags;
    enum form form;
};

static const struct pattern a32_patterns[] = {
    {0xfe000000, 0xfa000000, KIND_CALL, A32_TO_T32},                // BLX with a label
    {0xfe500000, 0xf8100000, EXCEPTION_RETURN, NO_TARGET},          // RFE
    {0xfff000f0, 0xf5700060, KIND_NONE, NO_TARGET},                 // ISB
    {0xf0000000, 0xf0000000, KIND_NONE, NO_WAYPOINT},               // the rest without a condition field
    {0x0f000000, 0x0a000000, KIND_JUMP, A32_IMMEDIATE},             // B
    {0x0f000000, 0x0b000000, KIND_CALL, A32_IMMEDIATE},             // BL
    {0x0ff000ff, 0x0120001e, RETURN, NO_TARGET},                    // BX LR
    {0x0ff000f0, 0x01200010, JUMP_BY_REGISTER, NO_TARGET},          // BX
    {0x0ff000f0, 0x01200020, JUMP_BY_REGISTER, NO_TARGET},          // BXJ
    {0x0ff000f0, 0x01200030, KIND_CALL | STEP_INDIRECT, NO_TARGET}, // BLX
    {0x0fffffff, 0x0160006e, EXCEPTION_RETURN, NO_TARGET},          // ERET
    {0x0e508000, 0x08508000, EXCEPTION_RETURN, NO_TARGET},          // LDM with PC and ^
    {0x0fff8000, 0x08bd8000, RETURN, NO_TARGET},                    // POP with PC
    {0x0f1fa000, 0x091ba000, RETURN, NO_TARGET},                    // LDMDB FP with SP and PC
    {0x0fffa000, 0x089da000, RETURN, NO_TARGET},                    // LDM SP with SP and PC
    {0x0e108000, 0x08108000, JUMP_BY_REGISTER, NO_TARGET},          // LDM with PC
    {0x0ffff000, 0x049df000, RETURN, NO_TARGET},                    // POP of PC alone
    {0x0e50f000, 0x0410f000, JUMP_BY_REGISTER, NO_TARGET},          // LDR PC with a constant
    {0x0e50f010, 0x0610f000, JUMP_BY_REGISTER, NO_TARGET},          // LDR PC with a register
    {0x0fffffff, 0x01a0f00e, RETURN, NO_TARGET},                    // MOV PC, LR
    {0x0ffffffe, 0x0320f002, KIND_NONE, WAIT},                      // WFE, WFI
    {0x0fff0fff, 0x0e070f95, KIND_NONE, NO_TARGET},                 // ISB through CP15
    {0x0d800000, 0x01000000, KIND_NONE, NO_WAYPOINT},               // comparisons, MSR, hints and others
    {0x0e000090, 0x00000090, KIND_NONE, NO_WAYPOINT},               // multiplies, other loads and stores
    {0x0c10f000, 0x0010f000, EXCEPTION_RETURN, NO_TARGET},          // SUBS PC and the like
    {0x0c00f000, 0x0000f000, JUMP_BY_REGISTER, NO_TARGET},          // arithmetic on PC
};

static const struct pattern t32_patterns[] = {
    {0xfe000000, 0xde000000, KIND_NONE, NO_WAYPOINT},               // UDF, SVC
    {0xf0000000, 0xd0000000, CONDITIONAL, T32_8_BITS},              // B with a condition
    {0xf8000000, 0xe0000000, KIND_JUMP, T32_11_BITS},               // B
    {0xf5000000, 0xb1000000, CONDITIONAL, T32_COMPARE},             // CBZ, CBNZ
    {0xff800000, 0x47800000, KIND_CALL | STEP_INDIRECT, NO_TARGET}, // BLX
    {0xfff80000, 0x47700000, RETURN, NO_TARGET},                    // BX LR
    {0xff800000, 0x47000000, JUMP_BY_REGISTER, NO_TARGET},          // BX
    {0xff000000, 0xbd000000, RETURN, NO_TARGET},                    // POP with PC
    {0xffff0000, 0x46f70000, RETURN, NO_TARGET},                    // MOV PC, LR
    {0xfd870000, 0x44870000, JUMP_BY_REGISTER, NO_TARGET},          // MOV PC, ADD PC
    {0xffef0000, 0xbf200000, KIND_NONE, WAIT},                      // WFE, WFI
    {0xfffffffe, 0xf3af8002, KIND_NONE, WAIT},                      // their wide forms
    {0xfffffff0, 0xf3bf8f60, KIND_NONE, NO_TARGET},                 // ISB
    {0xffff0fff, 0xee070f95, KIND_NONE, NO_TARGET},                 // ISB through CP15
    {0xfff0d000, 0xf3c08000, JUMP_BY_REGISTER, NO_TARGET},          // BXJ
    {0xfff0d000, 0xf3d08000, EXCEPTION_RETURN, NO_TARGET},          // SUBS PC, LR and ERET
    {0xfb80d000, 0xf3808000, KIND_NONE, NO_WAYPOINT},               // other control instructions
    {0xf800d000, 0xf0008000, CONDITIONAL, T32_20_BITS},             // B.W with a condition
    {0xf800d000, 0xf0009000, KIND_JUMP, T32_24_BITS},               // B.W
    {0xf800d000, 0xf000d000, KIND_CALL, T32_24_BITS},               // BL
    {0xf800d001, 0xf000c000, KIND_CALL, T32_TO_A32},                // BLX with a label
    {0xffeff001, 0xf00fc001, CONDITIONAL, T32_LOOP_END},            // LE LR, LETP
    {0xfffff001, 0xf02fc001, CONDITIONAL, T32_LOOP_END},            // LE
    {0xfff0f001, 0xf040c001, CONDITIONAL, T32_LOOP_START},          // WLS
    {0xffc0f001, 0xf000c001, CONDITIONAL, T32_LOOP_START},          // WLSTP
    {0xfff0ffe0, 0xe8d0f000, JUMP_BY_REGISTER, NO_TARGET},          // TBB, TBH
    {0xffd00000, 0xe8100000, EXCEPTION_RETURN, NO_TARGET},          // RFEDB
    {0xffd00000, 0xe9900000, EXCEPTION_RETURN, NO_TARGET},          // RFEIA
    {0xffffff00, 0xf85dfb00, RETURN, NO_TARGET},                    // POP of PC alone
    {0xff70f000, 0xf850f000, JUMP_BY_REGISTER, NO_TARGET},          // LDR PC
    {0xffff8000, 0xe8bd8000, RETURN, NO_TARGET},                    // POP.W with PC
    {0xfe508000, 0xe8108000, JUMP_BY_REGISTER, NO_TARGET},          // LDM with PC
};

static int64_t t32_far_offset(uint32_t opcode) {
    uint64_t sign = bits_of(opcode, 26, 26);
    uint64_t i1 = bits_of(opcode, 13, 13) ^ sign ^ 1, i2 = bits_of(opcode, 11, 11) ^ sign ^ 1;
    return sign_extend(
        sign << 24 | i1 << 23 | i2 << 22 | bits_of(opcode, 25, 16) << 12 | bits_of(opcode, 10, 0) << 1, 25);
}

static int64_t t32_near_offset(uint32_t opcode) {
    return sign_extend(bits_of(opcode, 26, 26) << 20 | bits_of(opcode, 11, 11) << 19 |
                           bits_of(opcode, 13, 13) << 18 | bits_of(opcode, 21, 16) << 12 |
                           bits_of(opcode, 10, 0) << 1,
                       21);
}

static int64_t displacement_of(enum form form, uint32_t opcode) {
    enum { A32_PC_AHEAD = 8, T32_PC_AHEAD = 4 };
    int64_t loop_size = (int64_t)(bits_of(opcode, 10, 1) << 2 | bits_of(opcode, 11, 11) << 1);
    switch (form) {
    case A32_IMMEDIATE: return A32_PC_AHEAD + sign_extend(bits_of(opcode, 23, 0) << 2, 26);
    case A32_TO_T32:
        return A32_PC_AHEAD + sign_extend(bits_of(opcode, 23, 0) << 2 | bits_of(opcode, 24, 24) << 1, 26);
    case T32_8_BITS: return T32_PC_AHEAD + sign_extend(bits_of(opcode, 23, 16) << 1, 9);
    case T32_11_BITS: return T32_PC_AHEAD + sign_extend(bits_of(opcode, 26, 16) << 1, 12);
    case T32_20_BITS: return T32_PC_AHEAD + t32_near_offset(opcode);
    case T32_24_BITS:
    case T32_TO_A32: return T32_PC_AHEAD + t32_far_offset(opcode);
    case T32_COMPARE:
        return T32_PC_AHEAD + (int64_t)(bits_of(opcode, 25, 25) << 6 | bits_of(opcode, 23, 19) << 1);
    case T32_LOOP_START: return T32_PC_AHEAD + loop_size;
    case T32_LOOP_END: return T32_PC_AHEAD - loop_size;
    default: return 0;
    }
}

static bool match(const struct pattern *patterns, size_t count, uint32_t opcode, bool waits_count,
                  struct waypoint *waypoint) {
    const struct pattern *pattern = patterns;
    while (pattern < patterns + count && (opcode & pattern->mask) != pattern->value)
        pattern++;
    if (pattern == patterns + count || pattern->form == NO_WAYPOINT ||
        (pattern->form == WAIT && !waits_count))
        return false;
    *waypoint = (struct waypoint){.flags = pattern->flags,
                                  .switches_isa = pattern->form == A32_TO_T32 || pattern->form == T32_TO_A32,
                                  .displacement = (int32_t)displacement_of(pattern->form, opcode)};
    return true;
}

uint8_t flags_with_condition(uint8_t flags) {
    if (flags == KIND_NONE)
        return flags;
    if ((flags & STEP_KIND) == KIND_JUMP)
        flags |= KIND_CONDITIONAL;
    return flags | STEP_CONDITIONAL;
}

bool a32_waypoint(uint32_t opcode, bool waits_count, struct waypoint *waypoint) {
    enum { ALWAYS = 14 };
    if (!match(a32_patterns, COUNT_OF(a32_patterns), opcode, waits_count, waypoint))
        return false;
    if (bits_of(opcode, 31, 28) < ALWAYS)
        waypoint->flags = flags_with_condition(waypoint->flags);
    return true;
}

bool t32_waypoint(uint32_t opcode, bool waits_count, struct waypoint *waypoint) {
    return match(t32_patterns, COUNT_OF(t32_patterns), opcode, waits_count, waypoint);
}

unsigned t32_it_length(uint16_t halfword) {
    unsigned mask = halfword & 0xf;
    return halfword >> 8 == 0xbf && mask ? 4 - (unsigned)__builtin_ctz(mask) : 0;
}
