// What the compilers' profile formats share: one binary's counts, by ELF address.
#pragma once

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

struct profile_entry {
    uint64_t part, from, to;
    uint64_t count, mispredicted;
};

struct profile {
    bool wants_blocks; // ETM ranges must end at branches that were not taken too
    const struct elf_summary *elf;
    VECTOR(struct profile_entry *) entries; // by part, from and to
    struct map by_key;
    struct arena arena;
};

// Chooses the binary if the export names none. Free the profile even after a failure.
bool profile_collect(struct exporter *exporter, struct profile *profile);
void profile_free(struct profile *profile);
