// The `key=value` options with which a trace is opened.
#pragma once

#include "decoder/base/memory.h"

struct options {
    struct arena arena;
    const char *name;
    VECTOR(const char *) symfs; // like the other paths, absolute
    const char *vmlinux, *kallsyms, *buildid_dir, *index;
    unsigned threads;
    size_t memory;
    bool force_opencsd, raw_spe;
    uint64_t midr; // 0 when not given
};

void options_init(struct options *options);
bool options_set(struct options *options, const char *assignment);
void options_free(struct options *options);

// Finds the key of a `key=value` among `known`, a NULL-ended list; -1 on failure. `*value` points into the
// text.
int option_key(const char *assignment, const char *const *known, const char **value);
