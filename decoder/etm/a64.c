#include "decoder/etm/a64.h"

#include "decoder/base/reader.h"

#define CONDITIONAL (KIND_CONDITIONAL | STEP_CONDITIONAL)
#define RET 0xd65f03c0
#define ERET 0xd69f03e0
#define B_COND 0x54000000

// The first that matches an opcode describes it.
static const struct pattern {
    uint32_t mask, value;
    uint8_t flags;
    uint8_t high, low; // the bits of a direct branch's displacement
    bool is_recent, is_wait;
} patterns[] = {
    {0xff000000, 0x54000000, CONDITIONAL, 23, 5, false, false},                          // B.cond, BC.cond
    {0x7e000000, 0x34000000, CONDITIONAL, 23, 5, false, false},                          // CBZ, CBNZ
    {0x7e000000, 0x36000000, CONDITIONAL, 18, 5, false, false},                          // TBZ, TBNZ
    {0xfc000000, 0x14000000, KIND_JUMP, 25, 0, false, false},                            // B
    {0xfc000000, 0x94000000, KIND_CALL, 25, 0, false, false},                            // BL
    {0xfffffc1f, 0xd65f0000, KIND_RETURN | STEP_INDIRECT, 0, 0, false, false},           // RET
    {0xfffffc1f, 0xd61f0000, KIND_JUMP | STEP_INDIRECT, 0, 0, false, false},             // BR
    {0xfffffc1f, 0xd63f0000, KIND_CALL | STEP_INDIRECT, 0, 0, false, false},             // BLR
    {0xfffff800, 0xd71f0800, KIND_JUMP | STEP_INDIRECT, 0, 0, false, false},             // BRAA
    {0xfffff800, 0xd73f0800, KIND_CALL | STEP_INDIRECT, 0, 0, false, false},             // BLRAA
    {0xfffff81f, 0xd61f081f, KIND_JUMP | STEP_INDIRECT, 0, 0, false, false},             // BRAAZ
    {0xfffff81f, 0xd63f081f, KIND_CALL | STEP_INDIRECT, 0, 0, false, false},             // BLRAAZ
    {0xfffffbe0, 0xd65f0be0, KIND_RETURN | STEP_INDIRECT, 0, 0, true, false},            // RETAA, RETAASPPCR
    {0xffc0001f, 0x5500001f, KIND_RETURN | STEP_INDIRECT, 0, 0, true, false},            // RETAASPPC
    {0xffffffff, 0xd69f03e0, KIND_EXCEPTION_RETURN | STEP_INDIRECT, 0, 0, false, false}, // ERET
    {0xfffffbff, 0xd69f0bff, KIND_EXCEPTION_RETURN | STEP_INDIRECT, 0, 0, false, false}, // ERETAA
    {0xfffffbff, 0xd6ff03e0, KIND_EXCEPTION_RETURN | STEP_INDIRECT, 0, 0, true, false},  // TEXIT
    {0x7f00c000, 0x74000000, CONDITIONAL, 13, 5, true, false},                           // CB with a register
    {0xff008000, 0x74008000, CONDITIONAL, 13, 5, true, false},                           // CBB, CBH
    {0x7f004000, 0x75000000, CONDITIONAL, 13, 5, true, false},                           // CB with a constant
    {0xfffff0ff, 0xd50330df, KIND_NONE, 0, 0, false, false},                             // ISB
    {0xffffffe0, 0xd5233060, KIND_NONE, 0, 0, false, false},                             // TSTART
    {0xffffffff, 0xd503205f, KIND_NONE, 0, 0, false, true},                              // WFE
    {0xffffffff, 0xd503207f, KIND_NONE, 0, 0, false, true},                              // WFI
    {0xffffffc0, 0xd5031000, KIND_NONE, 0, 0, false, true},                              // WFET, WFIT
};

static const struct pattern *pattern_of(uint32_t opcode) {
    if (bits_of(opcode, 28, 26) == 5) // branches and system instructions
        for (size_t i = 0; i < COUNT_OF(patterns); i++)
            if ((opcode & patterns[i].mask) == patterns[i].value)
                return &patterns[i];
    return NULL;
}

static int32_t displacement_of(const struct pattern *pattern, uint32_t opcode) {
    return pattern->high ? 4 * (int32_t)sign_extend(bits_of(opcode, pattern->high, pattern->low),
                                                    pattern->high - pattern->low + 1U)
                         : 0;
}

bool a64_waypoint(uint32_t opcode, bool waits_count, struct waypoint *waypoint) {
    const struct pattern *pattern = pattern_of(opcode);
    if (!pattern || (pattern->is_wait && !waits_count))
        return false;
    *waypoint = (struct waypoint){.flags = pattern->flags, .displacement = displacement_of(pattern, opcode)};
    return true;
}

uint32_t a64_as_known_branch(uint32_t opcode) {
    const struct pattern *pattern = pattern_of(opcode);
    if (!pattern || !pattern->is_recent)
        return opcode;
    if (pattern->high)
        return B_COND | ((uint32_t)displacement_of(pattern, opcode) << 3 & 0xffffe0);
    return (pattern->flags & STEP_KIND) == KIND_RETURN ? RET : ERET;
}
