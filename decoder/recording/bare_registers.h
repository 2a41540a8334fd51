// The registers of each protocol by name, for snapshots and for the register= option.
#pragma once

#include "decoder/recording/trace_unit.h"

// A register that decoding depends on.
struct unit_register {
    const char *name;
    size_t field;     // its offset in struct trace_unit
    uint32_t usual;   // on common cores
    bool is_required; // in a snapshot
};

// A protocol's registers end with one that has no name.
const struct unit_register *unit_registers(enum protocol protocol);
void unit_set_register(struct trace_unit *unit, const struct unit_register *which, uint32_t value);
