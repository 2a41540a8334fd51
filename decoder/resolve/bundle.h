// Gathers all that a trace needs into a folder, which then opens on any machine without options.
#pragma once

#include "decoder/trace/trace.h"

// `directory` must be new or empty. It appears only once it is complete. Adds the bytes copied to `*size`.
bool bundle_write(struct trace *trace, const char *directory, int64_t *size);
