// How a forked child sees the mappings of its ancestors, which must have been built.
#pragma once

#include "decoder/process/space.h"

static inline uint32_t mapping_number(const struct mapping *mapping) {
    return (uint32_t)mapping->id;
}

// Whether the space has taken over, or replaced at once, what it inherited at the address.
bool hides_inherited(const struct space *space, uint64_t address);
// The ancestor's mapping that the parent had at `address` when it forked `child`.
const struct mapping *mapping_at_fork(const struct space *child, uint64_t address);
// The same, or else the nearest one above that starts below `end`.
const struct mapping *next_mapping_at_fork(const struct space *child, uint64_t address, uint64_t end);
// An ancestor's mapping in the child's terms.
struct mapping as_inherited(const struct space *child, const struct mapping *original);
// The same, kept for as long as the child. NULL on failure.
const struct mapping *adopt_mapping(struct space *child, const struct mapping *original);
