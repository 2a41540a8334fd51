// A folder that is filled under a temporary name, and then put in place as a whole.
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/file.h"
#include "decoder/base/map.h"

// A zeroed one has not been started.
struct bundle_folder {
    const char *destination;
    char *temporary;
    const char *prefix; // the subfolder that names are in; "" for none
    struct map copies;  // where each file was first copied to, by its path
    struct arena arena;
    int64_t size;
};

bool bundle_folder_start(struct bundle_folder *folder, const char *destination);
// Each makes the folders that `name` needs, and leaves a name that is taken as it is.
bool bundle_add_file(struct bundle_folder *folder, const char *name, const struct file *file);
bool bundle_add_path(struct bundle_folder *folder, const char *name, const char *path);
bool bundle_add_bytes(struct bundle_folder *folder, const char *name, const byte_vector *bytes);
// Puts the folder in place unless there has been a failure, else removes it.
bool bundle_folder_finish(struct bundle_folder *folder);
