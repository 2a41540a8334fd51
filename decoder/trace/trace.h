// A trace: one recording, or all those that a glob matches, with the binaries that they share.
#pragma once

#include "decoder/base/budget.h"
#include "decoder/stream/stream.h"

struct trace {
    size_t references;
    char *path;
    bool is_glob;
    struct options options;
    VECTOR(struct input *) inputs;
    struct binaries binaries;
    struct worker_pool *workers;
    struct call_stacks *stacks;
    struct recycler recycler;
    struct budget budget;
    uint64_t first_slot, slot_count;
};

extern const struct source *const sources[SOURCE_COUNT];

// Reads record headers only. The trace starts with one reference, and its slots at 0.
struct trace *trace_open(const char *path, const char *const *assignments, size_t count);
void trace_number_from(struct trace *trace, uint64_t first_slot);
void trace_release(struct trace *trace);
// False once a file has changed, or the glob matches other files.
bool trace_is_current(const struct trace *trace);

// Fails with what the trace does hold, and how to record what was asked for.
bool trace_require(const struct trace *trace, const struct source *source);
// Appends what it holds, such as "ETM trace (1.2 MB) and 40 samples".
bool trace_describe(const struct trace *trace, byte_vector *text);

// `slot` must be one of the trace's.
const struct input *trace_input_with_slot(const struct trace *trace, uint64_t slot);
// NULL if no mapping of the trace has that id, and on failure.
const struct mapping *trace_mapping(const struct trace *trace, int64_t id);
// By recorded path, base name or build id. NULL if there is none; fails if different builds fit.
struct binary *trace_binary(struct trace *trace, const char *name);
