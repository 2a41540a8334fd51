// One address space over time. Its mappings are worked out when first asked for.
//
// A forked child does not copy its parent's mappings. It looks through to them, as they were at the fork, and
// makes one its own only when a query meets it or the child maps something over it.
#pragma once

#include "decoder/base/once.h"
#include "decoder/recording/recording.h"

// Moments from `since` to `until`, both included, within which something happened.
struct window {
    int64_t since, until;
};

// A region of one space, from the moment it was mapped until something replaced it.
struct mapping {
    struct region region;
    int64_t id, born, died;
    const struct space *space;
};

typedef VECTOR(struct mapping) mapping_vector;

// The addresses of one process, of the kernel, or of one core of a snapshot.
struct space {
    int32_t pid, cpu;
    int64_t born, ended;  // of the process
    int64_t first_id;     // a mapping's id is this plus its number
    struct space *parent; // whose mappings it starts with
    size_t live_threads;
    VECTOR(const struct change *) changes;

    struct once built;
    mapping_vector mappings; // its own, in order of birth
    struct address_tree *tree;
    VECTOR(const struct mapping *) programs; // its own executable mappings of files, by address

    int64_t inherits_until;   // its first exec; MOMENT_FIRST when it does not look through to a parent
    uint32_t inherited_count; // the numbers up to this one are its ancestors'
    uint32_t generation;      // how many ancestors a look-up may pass through
    pthread_mutex_t lock;     // for what follows
    struct map adopted;       // copies of ancestors' mappings, by number
    struct arena arena;
};

static inline bool mapping_covers(const struct mapping *mapping, uint64_t address) {
    return address - mapping->region.start < mapping->region.end - mapping->region.start;
}

static inline bool mapping_lives_through(const struct mapping *mapping, struct window window) {
    return mapping->born <= window.since && (window.until < mapping->died || mapping->died == MOMENT_LAST);
}

// space_build.c
bool space_build(struct space *space);
void space_free(struct space *space);

// Narrows `*window` to the moments around `moment` in which no mapping comes or goes. `space` may be NULL.
void space_narrow_to_steady(const struct space *space, int64_t moment, struct window *window);

// Whether two regions that share an address have the same code there.
bool hold_same_code(const struct region *a, const struct region *b);
// The earliest mapping of `address` that has not died by `moment`. `space` may be NULL.
const struct mapping *space_next_mapping(struct space *space, uint64_t address, int64_t moment);
// The mapping that held `address` during `window`, else the next one to do so. NULL if there is none, or if
// different code was there within the window; the latter sets `*ambiguous`.
const struct mapping *space_find(struct space *space, uint64_t address, struct window window,
                                 bool *ambiguous);
// For snapshots, where dumps of different memory spaces share addresses.
const struct mapping *space_find_dump(struct space *space, uint64_t address, uint16_t memory_spaces);
// The live program text that starts nearest below (`step` -1) or above (`step` 1) an address.
const struct region *space_nearby_program(struct space *space, uint64_t address, int64_t moment, int step);

// `number` is the low half of a mapping's id. NULL if the space has no such mapping.
const struct mapping *space_mapping_numbered(struct space *space, uint32_t number);
// Appends copies of all its mappings, inherited ones too, in the order of their ids.
bool space_list_mappings(struct space *space, mapping_vector *list);
