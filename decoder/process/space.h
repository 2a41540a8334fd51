// One address space over time. Its mappings are worked out when first asked for.
#pragma once

#include "decoder/base/once.h"
#include "decoder/recording/recording.h"

// Moments from `since` to `until`, both included, within which something happened.
struct window {
    int64_t since, until;
};

struct mapping {
    struct region region;
    int64_t id, born, died;
    const struct space *space;
};

struct space {
    int32_t pid, cpu;    // a snapshot has one space per core
    int64_t born, ended; // of the process
    int64_t first_id;
    struct space *parent; // whose mappings it starts with
    size_t live_threads;
    VECTOR(const struct change *) changes;

    struct once built;
    VECTOR(struct mapping) mappings;
    struct address_tree *tree;
    VECTOR(const struct mapping *) programs; // executable mappings of files, by address
};

static inline bool mapping_covers(const struct mapping *mapping, uint64_t address) {
    return address - mapping->region.start < mapping->region.end - mapping->region.start;
}

static inline bool mapping_lives_through(const struct mapping *mapping, struct window window) {
    return mapping->born <= window.since && (window.until < mapping->died || mapping->died == MOMENT_LAST);
}

bool space_build(struct space *space);
void space_free(struct space *space);

// Narrows `*window` to the moments around `moment` in which no mapping comes or goes. `space` may be NULL.
void space_narrow_to_steady(const struct space *space, int64_t moment, struct window *window);

// The mapping that held `address` during `window`, else the next one to do so. NULL if there is none, or if
// different code was there within the window; the latter sets `*ambiguous`.
const struct mapping *space_find(struct space *space, uint64_t address, struct window window,
                                 bool *ambiguous);
// For snapshots, where dumps of different memory spaces share addresses.
const struct mapping *space_find_dump(struct space *space, uint64_t address, uint16_t memory_spaces);
// The live program text that starts nearest below (`step` -1) or above (`step` 1) an address.
const struct mapping *space_nearby_program(struct space *space, uint64_t address, int64_t moment, int step);
