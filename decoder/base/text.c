#include "decoder/base/text.h"

#include <stdio.h>

char *text_copy(const char *text) {
    return text_format("%s", text);
}

bool bytes_format_list(byte_vector *bytes, const char *format, va_list arguments) {
    if (!vector_reserve(bytes, 1))
        return false;
    va_list first_try;
    va_copy(first_try, arguments);
    size_t room = bytes->capacity - bytes->count;
    int length = vsnprintf((char *)bytes->items + bytes->count, room, format, first_try);
    va_end(first_try);
    if (length < 0 || !vector_reserve(bytes, (size_t)length + 1)) {
        bytes->items[bytes->count] = 0;
        return fail_memory();
    }
    if ((size_t)length >= room)
        vsnprintf((char *)bytes->items + bytes->count, (size_t)length + 1, format, arguments);
    bytes->count += (size_t)length;
    return true;
}

char *text_format(const char *format, ...) {
    byte_vector text = {0};
    va_list arguments;
    va_start(arguments, format);
    if (!bytes_format_list(&text, format, arguments))
        vector_free(&text);
    va_end(arguments);
    return (char *)text.items;
}

bool bytes_format(byte_vector *bytes, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool ok = bytes_format_list(bytes, format, arguments);
    va_end(arguments);
    return ok;
}
