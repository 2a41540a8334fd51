// The options that say more than where a binary is, as a bundle keeps them: image=, proguard=, and for memory
// dumps vmlinux= and kallsyms=. Its listing has a line for each, and line N's file is beside it as "given-N".
#pragma once

#include "decoder/symbols/search.h"

#define BUNDLED_OPTIONS BUNDLE_FOLDER "/options"

// Is told the name in the bundle of each file, and its path.
typedef bool given_file_visitor(void *context, const char *name, const char *path);

bool list_bundled_options(const struct recording *recording, const struct search_options *search,
                          given_file_visitor *visit, void *context, byte_vector *listing);
// Adds them to the options if the recording lies in a bundle, and no other of the trace has done so.
bool read_bundled_options(const struct recording *recording, struct options *options);
