// How a group of options describes itself.
#pragma once

#include "decoder/base/arena.h"

struct options;

// One key. A list of them ends with one that has no key.
struct option_definition {
    const char *key;
    bool (*set)(struct options *options, const char *key, const char *value);
    bool is_repeatable;
};

enum path_kind { PATH_ANY, PATH_OF_FILE, PATH_OF_FOLDER };

// Makes the path absolute, because files are opened lazily and the host may change directory meanwhile. Fails
// unless it names a thing of that kind.
const char *option_path(struct options *options, const char *key, const char *value, enum path_kind kind);
