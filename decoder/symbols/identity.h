// Whether a file is the one that ran. Each function returns why not, or NULL.
#pragma once

#include "decoder/symbols/search.h"

// By the machine and by `id`, if it has a size.
const char *check_build(struct search *search, const struct elf_summary *summary, const struct build_id *id);
// For the binary's image, where the recording has no build id: by all else that it knows. `path` is the
// file's.
const char *check_without_build_id(struct search *search, const char *path);
