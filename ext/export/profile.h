// What the compilers' profile formats share: each binary's counts, by ELF address.
#pragma once

#include "decoder/symbols/place.h"
#include "ext/export/export.h"

#define OUTSIDE UINT64_MAX

enum { A64_SIZE = 4 };

enum profile_part {
    PART_RANGE,        // from and to are the first and last instruction of a run without a taken branch
    PART_FALL_THROUGH, // an instruction that ended a range or was sampled, and did not branch
    PART_ADDRESS,      // a sampled instruction
    PART_BRANCH,       // either end may be OUTSIDE the binary
    PART_RESUMPTION,   // where a call returned to
};

// The first three members are its key.
struct profile_entry {
    uint64_t part, from, to;
    uint64_t count, mispredicted;
};

// The counts of one binary, and of its copies with the same build id.
struct profile {
    struct binary *binary;
    const struct elf_summary *elf;
    bool is_optional;                       // chosen by a pattern, so left out if it did not run
    VECTOR(struct profile_entry *) entries; // once collected, by part, from and to
    struct map by_key;
};

// The profiles of one export.
struct profiles {
    const struct trace_part *part;
    bool wants_blocks; // ETM ranges must end at branches that were not taken too
    bool weighs_by_period;
    VECTOR(struct profile) list;
    struct map number_by_binary; // plus one
    struct arena arena;
};

// A branch, and how often it was taken.
struct counted_branch {
    struct location from, to;
    uint64_t count, mispredicted;
    bool is_return;
};

// From two cells: a mapping's id, and an address in it.
static inline struct place place_in_row(const struct profiles *profiles, const struct cell *cells) {
    return trace_place(profiles->part->trace, cells[0], cells[1]);
}

static inline struct location location_in_row(const struct profiles *profiles, const struct cell *cells) {
    return place_location(place_in_row(profiles, cells));
}

// These ignore code of other binaries.
// `length` is from the first instruction to the last, which is 0 for all parts but a range.
bool profiles_add(struct profiles *profiles, enum profile_part part, struct location start, uint64_t length,
                  uint64_t count);
bool profiles_add_branch(struct profiles *profiles, struct counted_branch branch);
// Sorts the entries, and drops the optional profiles that have none.
bool profiles_finish(struct profiles *profiles);
void profiles_free(struct profiles *profiles);

// profile_binaries.c: starts a profile for each binary that the export names, or for the only one that ran.
bool profiles_choose(struct profiles *profiles, const struct exporter *exporter);
// profile_sources.c
bool profiles_collect(struct profiles *profiles);
// runs.c: for AArch64, takes half the decoding that blocks and edges do.
bool profiles_collect_runs(struct profiles *profiles);
