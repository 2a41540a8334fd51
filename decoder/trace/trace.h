// A trace: one recording, or all those that a glob matches, with the binaries that they share.
#pragma once

#include "decoder/base/budget.h"
#include "decoder/base/cell.h"
#include "decoder/stream/stream.h"
#include "decoder/trace/trace_path.h"

// What a user asked to open, with the folders that were current at the time.
struct trace_recipe {
    const char *path, *path_directory;
    const char *const *assignments;
    size_t assignment_count;
    const char *options_directory;
};

// Any thread may hold a reference to it and decode its pieces.
struct trace {
    atomic_size_t references;
    char *path; // as the user gave it
    struct trace_path matches;
    struct options options;
    VECTOR(struct input *) inputs;
    struct binaries binaries;
    struct worker_pool *workers;
    struct call_stacks *stacks;
    struct recycler recycler;
    struct budget budget;
};

extern const struct source *const sources[SOURCE_COUNT];

// Reads record headers only. The trace starts with one reference.
struct trace *trace_open(const struct trace_recipe *recipe);
struct trace *trace_retain(struct trace *trace);
void trace_release(struct trace *trace);
// False once a file has changed, or the path names other files.
bool trace_is_current(const struct trace *trace);

// The last input for a slot past the trace's.
const struct input *trace_input_with_slot(const struct trace *trace, uint64_t slot);
// NULL if no mapping of the trace has that id, and on failure.
const struct mapping *trace_mapping(const struct trace *trace, int64_t id);
// From the columns mapping_id and pc.
struct place trace_place(const struct trace *trace, struct cell mapping_id, struct cell pc);
// By recorded path, base name or build id. NULL if there is none; fails if different builds fit.
struct binary *trace_binary(struct trace *trace, const char *name);

// contents.c
// The source that has the same rows as weighted counts, which can be added up but not listed; or NULL.
const struct source *counted_form_of(const struct source *source);
bool trace_holds(const struct trace *trace, const struct source *source);
// The counted form will do. Fails with what the trace does hold, and how to record what was asked for.
bool trace_require(const struct trace *trace, const struct source *source);
// Appends what it holds, such as "ETM trace (1.2 MB) and 40 samples".
bool trace_describe(const struct trace *trace, byte_vector *text);
// Whether its recordings were sampled at different rates, so that their samples do not weigh the same.
bool trace_periods_differ(const struct trace *trace);
bool trace_has_tracepoint(const struct trace *trace, const char *event_name);
// What users call the source: etm, spe or samples.
const char *source_key(const struct source *source);
// The source with that key or, for NULL, the first that the trace holds. Fails if it holds none such.
const struct source *trace_choose_source(const struct trace *trace, const char *key);
