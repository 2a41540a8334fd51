// The options that say where binaries and their names are.
#pragma once

#include "decoder/options/definition.h"

// Those that were not given are NULL.
struct search_options {
    VECTOR(const char *) symfs;
    const char *vmlinux, *kallsyms, *buildid_dir;
};

extern const struct option_definition search_option_definitions[];

void search_options_free(struct search_options *search);
