// Keeps names from a recording or a query as text in each kind of output.
#pragma once

#include "decoder/base/text.h"

enum escape { ESCAPE_LINE, ESCAPE_JSON, ESCAPE_XML };

// Bytes that are not UTF-8 become U+FFFD, as do control characters, except in JSON.
bool append_escaped(byte_vector *output, const char *text, size_t length, enum escape escape);

static inline bool append_name(byte_vector *output, const char *name, enum escape escape) {
    return append_escaped(output, name, strlen(name), escape);
}
