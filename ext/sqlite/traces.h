// The traces of a connection: opened by armtrace_open or by naming a path, and opened again when their files
// change.
#pragma once

#include "decoder/trace/trace.h"

// A zeroed one has no traces.
struct traces {
    VECTOR(struct opened_trace *) list;
    struct opened_trace *current;
    bool is_locked;
    uint64_t uses;
    uint64_t epoch; // files are checked for changes once in each
};

// `name` is a path or a trace's name, or NULL for the current trace. Retain the result to keep it past the
// next call.
struct trace *traces_find(struct traces *traces, const char *name);
struct trace *traces_open(struct traces *traces, const char *path, const char *const *assignments,
                          size_t count);
bool traces_close(struct traces *traces, const char *name);
void traces_close_all(struct traces *traces);
void traces_rest_workers(struct traces *traces);
// Whether some trace has so many files that checking them is costly.
bool traces_have_glob(const struct traces *traces);
bool traces_check_unlocked(const struct traces *traces, const char *action);
