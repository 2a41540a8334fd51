// The instructions that take an atom: branches, ISB, TSTART and, on some trace units, WFI and WFE.
#pragma once

#include "decoder/etm/flow.h"

// What the opcode alone says about one.
struct waypoint {
    uint8_t flags;        // a step's; KIND_NONE for one that is no branch
    bool switches_isa;    // a direct branch between A32 and T32
    int32_t displacement; // of a direct branch's target from the branch
};

// `waits_count` is whether the trace unit gives WFI and WFE an atom. These return false for other opcodes.
bool a64_waypoint(uint32_t opcode, bool waits_count, struct waypoint *waypoint);
bool a32_waypoint(uint32_t opcode, bool waits_count, struct waypoint *waypoint);
// `opcode` has the first halfword on top, even if there is no second. A branch to A32 goes to its target
// rounded down to four bytes.
bool t32_waypoint(uint32_t opcode, bool waits_count, struct waypoint *waypoint);

// The flags of a waypoint that has a condition, from those without one.
uint8_t flags_with_condition(uint8_t flags);
