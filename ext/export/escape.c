#include "ext/export/escape.h"

#include "decoder/base/printable.h"

static bool append_character(byte_vector *output, const uint8_t *bytes, size_t size, enum escape escape) {
    if (escape == ESCAPE_JSON && (*bytes < ' ' || *bytes == '"' || *bytes == '\\' || *bytes == 0x7f))
        return bytes_format(output, "\\u%04x", *bytes);
    if (size == 0)
        return bytes_format(output, "\xef\xbf\xbd");
    if (escape == ESCAPE_XML && strchr("<>&\"'", *bytes))
        return bytes_format(output, "&#%d;", *bytes);
    return bytes_append(output, bytes, size);
}

bool append_escaped(byte_vector *output, const char *text, size_t length, enum escape escape) {
    const uint8_t *bytes = (const uint8_t *)text;
    for (size_t at = 0; at < length;) {
        size_t size = printable_size(bytes + at, length - at);
        if (!append_character(output, bytes + at, size, escape))
            return false;
        at += MAX(size, 1);
    }
    return true;
}
