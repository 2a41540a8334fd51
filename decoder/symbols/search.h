// Looking for a binary's files: tries paths in turn and logs why each that exists was passed over.
#pragma once

#include "decoder/symbols/binary.h"

struct search {
    struct binary *binary;
    // Takes over `file` and returns NULL, or returns why not.
    const char *(*accept)(struct search *search, struct file *file, const char *path);
    void *result;
    const char *found_at; // ends the search
    char reason[128];     // for `accept` to format into
};

// Tries `root`/`path`, which cannot climb out of `root`.
void search_under(struct search *search, const char *root, const char *path);
__attribute__((format(printf, 3, 4))) void search_format(struct search *search, const char *root,
                                                         const char *format, ...);
// The path under each symfs folder, then its base name in them.
void search_symfs(struct search *search, const char *path);
// `leaf` in perf's build-id cache.
void search_build_id_cache(struct search *search, const struct build_id *id, const char *leaf);
// The base name in the recording's folder, and the path in simpleperf's binary_cache there.
void search_beside_recording(struct search *search, const char *path);
// Only when the user has set DEBUGINFOD_URLS.
void search_debuginfod(struct search *search, const struct build_id *id, bool debug_file);

// An id as its file has it, without the zeros that recorders pad it with.
void build_id_format_unpadded(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
