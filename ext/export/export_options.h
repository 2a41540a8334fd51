// The `key=value` options of armtrace_export.
#pragma once

#include "ext/export/export.h"

// Those that only some formats take.
enum format_option {
    TAKES_FILTERS = 1 << 0,
    TAKES_LISTS = 1 << 1, // several binaries, and processes to leave out
    TAKES_BY_THREAD = 1 << 2,
    TAKES_PARTIAL = 1 << 3,
};

// An export's name, and how it is made.
struct format {
    const char *name;
    bool (*write)(struct exporter *exporter);
    const char *only_source;
    unsigned takes;
    bool opens_its_outputs; // as it may have several
};

// Also finds the trace, and retains it.
bool export_read_options(struct exporter *exporter, const struct format *format,
                         const char *const *assignments, size_t count);
