// Finds the binary that a user names.
#include "decoder/symbols/binary.h"

enum fit { FIT_NONE, FIT_BASE_NAME, FIT_EXACT };

static enum fit fit_of(const struct binary *binary, const char *name) {
    const struct mapped_file *file = binary->file;
    if (file->kind == FILE_NONE || file->kind == FILE_JIT || !file->executable)
        return FIT_NONE;
    if (strcmp(file->path, name) == 0 || strcmp(file->exact_path, name) == 0 ||
        (file->build_id_text && strcmp(file->build_id_text, name) == 0))
        return FIT_EXACT;
    return strcmp(path_base_name(file->path), name) == 0 ? FIT_BASE_NAME : FIT_NONE;
}

static bool are_different_builds(const struct mapped_file *a, const struct mapped_file *b) {
    if (a->build_id.size && b->build_id.size)
        return memcmp(a->build_id.bytes, b->build_id.bytes, MAX_BUILD_ID) != 0;
    return strcmp(a->path, b->path) != 0 || a->distinction.apk_offset != b->distinction.apk_offset ||
           a->has_namesake;
}

struct binary *binaries_find(struct binaries *binaries, const char *name, const char *trace_path) {
    struct binary *found = map_get(&binaries->by_name, hash_text(name));
    if (found && fit_of(found, name))
        return found;
    enum fit best = FIT_NONE;
    bool is_ambiguous = false;
    found = NULL;
    FOR_EACH (binary, &binaries->list) {
        enum fit fit = fit_of(*binary, name);
        if (fit > best) {
            best = fit;
            found = *binary;
            is_ambiguous = false;
        } else if (fit && fit == best) {
            is_ambiguous |= are_different_builds(found->file, (*binary)->file);
        }
    }
    if (is_ambiguous)
        fail("%s names several binaries in %s; use the full path or the build id from the binary table", name,
             trace_path);
    return found && !is_ambiguous && map_put(&binaries->by_name, hash_text(name), found) ? found : NULL;
}
