// The `key=value` options with which a trace is opened.
#pragma once

#include "decoder/options/input_options.h"
#include "decoder/options/search_options.h"

// All that a user has chosen for one trace. Paths are absolute.
struct options {
    struct arena arena;
    const char *directory; // that relative paths start from, while the options are read
    const char *name;
    unsigned threads; // the caller's thread included
    size_t memory;    // bytes
    struct search_options search;
    struct input_options input;
};

// Reads the assignments into zeroed options, and fills in the defaults.
bool options_read(struct options *options, const char *const *assignments, size_t count,
                  const char *directory);
void options_free(struct options *options);
// Whether the assignment says where to find binaries, and so suits other recordings of the same programs.
bool is_search_option(const char *assignment);

// Finds the key of a `key=value` among `known`, a NULL-ended list; -1 on failure. `*value` points into the
// text.
int option_key(const char *assignment, const char *const *known, const char **value);
