// The options that say where binaries and their names are, and how names are shown.
#pragma once

#include "decoder/options/definition.h"

// An image=FILE[@ADDRESS].
struct image_option {
    const char *path;
    const char *name; // what it is shown as: its path, unless it has been moved into a bundle
    bool has_address;
    uint64_t address;
};

// Those that were not given are NULL.
struct search_options {
    VECTOR(const char *) symfs;
    VECTOR(const char *) proguard;
    VECTOR(struct image_option) images;
    const char *vmlinux, *kallsyms, *buildid_dir;
    bool shows_inlined; // in stacks
    bool has_bundled;   // a bundle's options have been added
};

extern const struct option_definition search_option_definitions[];

void search_options_free(struct search_options *search);
