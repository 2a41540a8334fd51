// Looking for a binary's files: tries paths in turn and logs why each that exists was passed over.
#pragma once

#include "decoder/symbols/binary.h"

// Why a path is being tried, which decides how much else must tie the file to the recording.
enum search_place {
    PLACE_GIVEN, // an option, a bundle or the recording itself names the file
    PLACE_BY_BUILD_ID,
    PLACE_SYMFS,
    PLACE_RECORDED_PATH,
    PLACE_BESIDE_RECORDING,
};

// One search, which ends at the first file that is accepted.
struct search {
    struct binary *binary;
    // Takes over `file` and returns NULL, or returns why not.
    const char *(*accept)(struct search *search, struct file *file, const char *path);
    // For accept_text: why the text is not the wanted one, or NULL. Optional.
    const char *(*check_text)(struct search *search, const char *text);
    void *result;
    enum search_place place; // of the path at hand
    const char *found_at;
    char reason[128]; // for `accept` to format into
};

// These two leave `place` as it is. They try `root`/`path`, which cannot climb out of `root`.
void search_under(struct search *search, const char *root, const char *path);
__attribute__((format(printf, 3, 4))) void search_format(struct search *search, const char *root,
                                                         const char *format, ...);

// `path` may be NULL.
void search_given(struct search *search, const char *path);
// The path under each symfs folder, then its base name in them.
void search_symfs(struct search *search, const char *path);
// `leaf` in perf's build-id cache.
void search_build_id_cache(struct search *search, const struct build_id *id, const char *leaf);
// On this machine, if the path is absolute.
void search_recorded_path(struct search *search, const char *path);
// The base name in the recording's folder, and the path in simpleperf's binary_cache there.
void search_beside_recording(struct search *search, const char *path);
// Only when the user has set DEBUGINFOD_URLS.
void search_debuginfod(struct search *search, const struct build_id *id, bool debug_file);

// A bundle keeps a folder beside the recording, with one for each binary in it. These are the files there.
#define BUNDLE_FOLDER "armtrace-files"
#define BUNDLED_IMAGE "elf"
#define BUNDLED_APK "library.apk"
#define BUNDLED_DEBUG_FILE "debug"
#define BUNDLED_SUPPLEMENT "dwz"
#define BUNDLED_PACKAGE "dwp"
#define BUNDLED_JIT_MAP "jit.map"
#define BUNDLED_KALLSYMS "kallsyms"

// The path of such a file, from the recording's folder. The caller frees it.
char *bundled_path(const struct mapped_file *file, const char *leaf);
void search_bundle(struct search *search, const char *leaf);

// An id as its file has it, without the zeros that recorders pad it with.
void build_id_format_unpadded(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
