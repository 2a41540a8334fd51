// The files that a path or a glob names. A relative one keeps to the folder in which it was given, wherever
// the host goes afterwards.
#pragma once

#include "decoder/base/arena.h"

#include <sys/types.h>

// One recording that was named.
struct path_match {
    const char *shown;   // as the user would write it
    const char *to_open; // the same, from the folder that is current now
    dev_t device;
    ino_t inode; // 0 for a stream, and for what does not exist
};

// A zeroed one is empty.
struct trace_path {
    const char *pattern, *directory;
    bool is_glob;
    VECTOR(struct path_match) list; // sorted by bytes, so that ids do not depend on the host's locale
    struct arena arena;
};

// Fails if a glob matches nothing.
bool trace_path_match(struct trace_path *path, const char *pattern, const char *directory);
// Whether it still names the same files.
bool trace_path_is_current(const struct trace_path *path);
void trace_path_free(struct trace_path *path);
