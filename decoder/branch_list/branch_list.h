// simpleperf's branch lists: ETM trace, reduced to how often each path through a binary was taken.
#pragma once

#include "decoder/stream/stream.h"

// Its batches are flows, as those of ETM are, with a weight for each row.
extern const struct source branch_list_source;

// From one address packet to the next.
struct counted_path {
    uint64_t address; // in the binary; odd for Thumb code
    uint64_t count;
    const uint8_t *atoms; // a bit each, lowest first; set for a branch that was taken
    uint32_t atom_count;
};

// Consecutive paths of one binary, which decode as one piece.
struct path_group {
    struct mapped_file *file;
    int32_t pid; // of the made-up process that maps the whole file
    size_t first, end;
};

// One recording's list.
struct branch_list {
    VECTOR(struct counted_path) paths;
    VECTOR(struct path_group) groups;
};

// Adds a mapping for each binary to the recording, so it must run before the processes are built.
bool branch_list_read(struct branch_list *list, struct recording *recording, size_t memory_limit);
// NULL if the input has none.
const struct branch_list *branch_list_of(const struct input *input);
struct batch *branch_list_decode(const struct stream *stream, size_t piece, unsigned wants);

static inline bool path_atom(const struct counted_path *path, size_t index) {
    return path->atoms[index / 8] >> index % 8 & 1;
}
