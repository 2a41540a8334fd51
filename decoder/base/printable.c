#include "decoder/base/printable.h"

#include <stdio.h>
#include <unistr.h>

enum { ESCAPE_SIZE = sizeof "\\xNN" - 1 };

static bool is_plain_ascii(uint8_t byte) {
    return byte >= ' ' && byte < 0x7f;
}

size_t printable_size(const uint8_t *bytes, size_t available) {
    if (bytes[0] < 0x80)
        return is_plain_ascii(bytes[0]);
    ucs4_t character;
    int size = u8_mbtoucr(&character, bytes, available);
    if (size < 0)
        return 0;
    bool is_control = character < 0xa0;
    bool is_forbidden_in_xml = character == 0xfffe || character == 0xffff;
    return is_control || is_forbidden_in_xml ? 0 : (size_t)size;
}

static size_t printable_prefix(const char *text, size_t length) {
    size_t at = 0;
    for (size_t size = 1; size && at < length; at += size)
        size = printable_size((const uint8_t *)text + at, length - at);
    return at;
}

bool is_printable(const char *text) {
    size_t length = strlen(text);
    return printable_prefix(text, length) == length;
}

char *arena_printable(struct arena *arena, const char *text, size_t limit) {
    size_t length = limit ? strnlen(text, MIN(limit, PTRDIFF_MAX)) : 0;
    if (printable_prefix(text, length) == length)
        return arena_text(arena, text, length);
    char *copy = arena_allocate(arena, length * ESCAPE_SIZE + 1);
    char *end = copy;
    for (size_t at = 0; copy && at < length;) {
        size_t size = printable_prefix(text + at, length - at);
        end = mempcpy(end, text + at, size);
        at += size;
        if (at < length)
            end += snprintf(end, ESCAPE_SIZE + 1, "\\x%02x", (uint8_t)text[at++]);
    }
    return copy;
}

void make_printable(char *text) {
    size_t length = strlen(text);
    for (size_t at = 0; (at += printable_prefix(text + at, length - at)) < length;)
        text[at] = '?';
}
