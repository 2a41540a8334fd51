#include "decoder/base/printable.h"
#include "decoder/tracepoint/formats.h"

#include <inttypes.h>

static struct reader part_of(struct reader raw, uint64_t offset, uint64_t size) {
    read_bytes(&raw, offset);
    return raw.overrun ? raw : read_section(&raw, size);
}

struct reader field_content(const struct tracepoint_field *field, struct reader raw) {
    bool reaches_end = field->size == 0 && field->offset <= raw.left; // as "char buf[]" does
    struct reader own = part_of(raw, field->offset, reaches_end ? raw.left - field->offset : field->size);
    if (!field->is_dynamic)
        return own;
    uint64_t offset = read_u16(&own), size = read_u16(&own);
    if (field->is_relative)
        offset += (uint64_t)field->offset + field->size;
    return own.overrun ? own : part_of(raw, offset, size);
}

int64_t read_field_number(const struct tracepoint_field *field, struct reader *content) {
    uint64_t value = read_integer(content, field->element_size);
    return field->is_signed ? sign_extend(value, 8U * MAX(field->element_size, 1)) : (int64_t)value;
}

static bool format_string(struct reader content, byte_vector *text) {
    while (content.left && *content.at) {
        size_t size = printable_size(content.at, content.left);
        if (!(size ? bytes_append(text, content.at, size) : bytes_format(text, "\\x%02x", *content.at)))
            return false;
        read_bytes(&content, MAX(size, 1));
    }
    return true;
}

bool format_field(const struct tracepoint_field *field, struct reader content, byte_vector *text) {
    if (field->shape == FIELD_STRING)
        return format_string(content, text);
    bool ok = bytes_format(text, "[");
    for (const char *separator = ""; ok && content.left >= field->element_size; separator = ",")
        ok = bytes_format(text, "%s%" PRId64, separator, read_field_number(field, &content));
    return ok && bytes_format(text, "]");
}
