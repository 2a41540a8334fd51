#include "ext/page/json.h"

#include "ext/export/escape.h"
#include "ext/page/short_name.h"

enum { LONGEST_TEXT = 1000 };

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

// "</script" would end an HTML script, and "]]>" an SVG one.
static bool append_without_brackets(byte_vector *json, const char *text, size_t length) {
    for (const char *end = text + length; text < end;) {
        size_t plain = MIN(strcspn(text, "<>"), (size_t)(end - text));
        if (!append_escaped(json, text, plain, ESCAPE_JSON))
            return false;
        text += plain;
        if (text < end && !bytes_format(json, "\\u%04x", (unsigned)*text++))
            return false;
    }
    return true;
}

bool json_text(byte_vector *json, const char *text) {
    if (!text)
        return bytes_format(json, "null");
    size_t length = strnlen(text, LONGEST_TEXT);
    while (length && continues_character(text[length]))
        length--;
    if (!bytes_format(json, "\"") || !append_without_brackets(json, text, length))
        return false;
    return bytes_format(json, "%s\"", text[length] ? "…" : "");
}

bool json_whole_text(byte_vector *json, const char *text) {
    bytes_format(json, "\"");
    append_without_brackets(json, text, strlen(text));
    bytes_format(json, "\"");
    return !failed();
}

static bool append_pair(byte_vector *json, const char *first, const char *second) {
    bytes_format(json, "[");
    json_text(json, first);
    bytes_format(json, ",");
    json_text(json, second);
    bytes_format(json, "]");
    return !failed();
}

bool json_function(byte_vector *json, const char *name) {
    byte_vector brief = {0};
    if (short_name(name, &brief)) {
        if (strcmp((char *)brief.items, name) == 0)
            json_text(json, name);
        else
            append_pair(json, (char *)brief.items, name);
    }
    vector_free(&brief);
    return !failed();
}

bool json_separate(byte_vector *json) {
    if (!json->count || *vector_last(json) == '[' || *vector_last(json) == '{')
        return true;
    return bytes_format(json, ",");
}
