// Finds what the user's own addresses mean.
#pragma once

#include "decoder/base/cell.h"
#include "decoder/trace/trace.h"

// What an address turned out to be.
struct found_address {
    struct place place;
    struct location location; // also for data outside its file's mappings
};

// `pid` may be a thread's id, and may be absent for the kernel; in a snapshot it is the core. Without a time,
// an address that held different files in turn finds nothing.
struct found_address look_up_address(const struct trace *trace, struct cell pid, uint64_t address,
                                     struct cell time);
