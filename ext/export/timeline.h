// A timeline as Chrome's JSON trace events, which the Perfetto UI opens.
#pragma once

#include "ext/export/export.h"

// The events written so far.
struct timeline {
    struct exporter *exporter;
    size_t events;
    struct map named_threads;
};

// Whose track an event is on.
struct track {
    int64_t pid, tid;
    const char *comm;
};

// Something that a thread did for a while.
struct slice {
    const char *name;
    int64_t start_ns, end_ns;
    const char *counted; // the name of `count`
    int64_t count;
};

// Cuts the slice to the export's window, and leaves it out if nothing is left.
bool timeline_add(struct timeline *timeline, struct track track, struct slice slice);

// sample_slices.c
bool timeline_add_samples(struct timeline *timeline);
