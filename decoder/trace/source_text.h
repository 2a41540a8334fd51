// The lines of source files, for showing beside their code.
#pragma once

#include "decoder/base/vector.h"

// The file that was read last. A zeroed one has none.
struct source_text {
    char *request; // the folder and recorded path that it was read for
    byte_vector bytes;
    VECTOR(size_t) line_starts;
};

// Line `number`, from 1, of the file that a binary names `path`. With a `folder`, the longest tail of the
// path that exists under it is read instead. NULL if there is no such file or line, and on failure. It lasts
// until the next call.
const char *source_text_line(struct source_text *text, const char *path, const char *folder, int64_t number);
void source_text_free(struct source_text *text);
