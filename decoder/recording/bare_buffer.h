// A CoreSight trace buffer on its own, which options describe.
#pragma once

#include "decoder/recording/builder.h"

bool bare_buffer_read(struct recording *recording, struct file *file, const struct input_options *options);
// Adds a buffer's bytes as the recording's next fragment, for snapshots too. `file` may be NULL if it is
// missing.
bool recording_add_buffer(struct recording *recording, const char *name, struct file *file,
                          enum input_format format);
// Likewise for a trace source. It also tells the recording's architecture.
bool recording_add_unit(struct recording *recording, struct trace_unit unit);
