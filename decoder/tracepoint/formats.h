// The fields of tracepoints, as the recording's copy of the kernel's descriptions lays them out.
#pragma once

#include "decoder/base/reader.h"
#include "decoder/recording/recording.h"

enum field_shape { FIELD_NUMBER, FIELD_STRING, FIELD_ARRAY };

// One field of a tracepoint's raw data.
struct tracepoint_field {
    const char *name;
    enum field_shape shape;
    uint32_t offset, size;
    uint8_t element_size; // 1, 2, 4 or 8
    bool is_signed;
    bool is_dynamic;  // the field says where its content lies
    bool is_relative; // and counts that from its own end
};

// A tracepoint's own fields, without those that all have.
struct tracepoint_format {
    size_t field_count;
    struct tracepoint_field fields[];
};

// Reads the formats of the recording's events. One that is damaged is left out. NULL on failure.
struct tracepoint_formats *tracepoint_formats_read(const struct recording *recording);
void tracepoint_formats_free(struct tracepoint_formats *formats);
// NULL if the event is no tracepoint, or the recording lacks its format.
const struct tracepoint_format *tracepoint_format_of(const struct tracepoint_formats *formats,
                                                     const struct event *event);

static inline bool is_tracepoint(const struct event *event) {
    enum { TYPE_TRACEPOINT = 2 };
    return event->type == TYPE_TRACEPOINT;
}

// values.c
// The field's bytes within a sample's raw data. Overrun if they are not all there.
struct reader field_content(const struct tracepoint_field *field, struct reader raw);
// Reads one number or element.
int64_t read_field_number(const struct tracepoint_field *field, struct reader *content);
// Appends a string, made printable, or an array as JSON.
bool format_field(const struct tracepoint_field *field, struct reader content, byte_vector *text);
