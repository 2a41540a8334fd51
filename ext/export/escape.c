#include "ext/export/escape.h"

// Zero for anything but the shortest encoding of a character that XML allows.
static size_t character_size(const uint8_t *bytes, size_t available) {
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    size_t size = bytes[0] >= 0xf8   ? 0
                  : bytes[0] >= 0xf0 ? 4
                  : bytes[0] >= 0xe0 ? 3
                  : bytes[0] >= 0xc0 ? 2
                                     : 0;
    if (size == 0 || size > available)
        return 0;
    uint32_t code = bytes[0] & 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool is_reserved = code >> 11 == 0xd800 >> 11 || (code | 1) == 0xffff || code > 0x10ffff;
    return code < smallest[size] || is_reserved ? 0 : size;
}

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
        size_t size = character_size(bytes + at, length - at);
        if (!append_character(output, bytes + at, size, escape))
            return false;
        at += MAX(size, 1);
    }
    return true;
}
