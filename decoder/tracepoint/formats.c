#include "decoder/tracepoint/formats.h"

#include "decoder/base/cancellation.h"
#include "decoder/base/printable.h"
#include "decoder/guard/library_guard.h"

#include <errno.h>
#include <event-parse.h>
#include <pthread.h>

#define MAX_TRACING_DATA_SIZE (256 * MIB)
#define MAX_DESCRIPTION_SIZE (64 * KIB)

// The formats of one recording, by the tracepoint's number.
struct tracepoint_formats {
    struct map by_id;
    struct arena arena;
};

// The state of reading the tracing data.
struct formats_reader {
    struct tracepoint_formats *formats;
    struct map wanted_ids;
    uint8_t long_size;
};

// libtraceevent's parser keeps its state in global variables.
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_parser(void) {
    pthread_mutex_lock(&parser_lock);
}

static void unlock_parser(void) {
    pthread_mutex_unlock(&parser_lock);
}

__attribute__((constructor)) static void keep_parser_usable_after_fork(void) {
    pthread_atfork(lock_parser, unlock_parser, unlock_parser);
}

static bool is_integer_size(unsigned size) {
    return size == 1 || size == 2 || size == 4 || size == 8;
}

// The kernel calls an array of unsigned char "u8", and libtraceevent takes those for strings too.
static enum field_shape shape_of(const struct tep_format_field *field) {
    if (!(field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)))
        return is_integer_size((unsigned)field->size) ? FIELD_NUMBER : FIELD_ARRAY;
    bool is_text =
        strstr(field->type, "char") && !strstr(field->type, "unsigned") && !strchr(field->type, '*');
    return is_text ? FIELD_STRING : FIELD_ARRAY;
}

static struct tracepoint_field convert_field(const struct tep_format_field *field, struct arena *arena) {
    enum field_shape shape = shape_of(field);
    unsigned element_size = shape == FIELD_NUMBER ? (unsigned)field->size : field->elementsize;
    return (struct tracepoint_field){.name = arena_printable(arena, field->name, SIZE_MAX),
                                     .shape = shape,
                                     .offset = (uint32_t)field->offset,
                                     .size = (uint32_t)field->size,
                                     .element_size =
                                         is_integer_size(element_size) ? (uint8_t)element_size : 1,
                                     .is_signed = field->flags & TEP_FIELD_IS_SIGNED,
                                     .is_dynamic = field->flags & TEP_FIELD_IS_DYNAMIC,
                                     .is_relative = field->flags & TEP_FIELD_IS_RELATIVE};
}

static bool keep_format(struct tracepoint_formats *formats, uint64_t id, const struct tep_event *event) {
    size_t count = 0;
    for (const struct tep_format_field *field = event->format.fields; field; field = field->next)
        count++;
    struct tracepoint_format *format =
        arena_allocate(&formats->arena, sizeof *format + count * sizeof *format->fields);
    if (!format)
        return false;
    for (const struct tep_format_field *field = event->format.fields; field; field = field->next)
        format->fields[format->field_count++] = convert_field(field, &formats->arena);
    return !failed() && map_put(&formats->by_id, id, format);
}

static bool parse(struct formats_reader *reader, uint64_t id, const byte_vector *description) {
    if (!library_may(TRACEEVENT_PARSE))
        return false;
    lock_parser();
    errno = 0;
    struct tep_handle *parser = tep_alloc();
    struct tep_event *event = NULL;
    if (parser)
        tep_set_long_size(parser, reader->long_size);
    if (parser &&
        tep_parse_format(parser, &event, (const char *)description->items, description->count, "") == 0)
        keep_format(reader->formats, id, event);
    else if (errno == ENOMEM)
        fail_memory();
    tep_free(parser);
    unlock_parser();
    return !failed();
}

// Words and stars, at least two of them, and then at most one pair of brackets.
static bool is_plain_declaration(const char *declaration) {
    const char *open = strchr(declaration, '['), *close = strchr(declaration, ']');
    size_t before_bracket = strcspn(declaration, "[]");
    if (!memchr(declaration, ' ', before_bracket) || strcspn(declaration, "+()/") < before_bracket)
        return false;
    return open ? close > open && !strpbrk(close + 1, "[]+()/") && !strchr(open + 1, '[') : !close;
}

// libtraceevent trusts its input, so it gets only lines of the form that the kernel writes.
static bool is_plain_field(const char *line) {
    char declaration[256], offset[10], size[10];
    int length = 0;
    if (sscanf(line, "\tfield:%255[]A-Za-z0-9_ *+()/[];\toffset:%9[0-9];\tsize:%9[0-9];%n", declaration,
               offset, size, &length) != 3)
        return false;
    const char *rest = line + length;
    bool ends_well = !*rest || strcmp(rest, "\tsigned:0;") == 0 || strcmp(rest, "\tsigned:1;") == 0;
    return length > 0 && ends_well && is_plain_declaration(declaration);
}

// It says nothing of the value, and libtraceevent leaks when it parses one.
static void remove_attribute(char *line) {
    static const char attribute[] = " __attribute__((user))";
    char *found = strstr(line, attribute);
    if (found)
        memmove(found, found + strlen(attribute), strlen(found + strlen(attribute)) + 1);
}

// Leaves out how to print the event, which is C and the most of what can go wrong.
static bool copy_fields(char *lines, uint64_t id, byte_vector *description) {
    bytes_format(description, "name: event\nID: %u\nformat:\n", (uint16_t)id);
    while (lines && !starts_with(lines, "print fmt:")) {
        char *line = strsep(&lines, "\n");
        remove_attribute(line);
        if (!*line || is_plain_field(line))
            bytes_format(description, "%s\n", line);
    }
    return bytes_format(description, "print fmt: \"\"\n") && !failed();
}

static bool read_description(struct formats_reader *reader, struct reader content) {
    if (content.overrun || content.left > MAX_DESCRIPTION_SIZE)
        return true;
    char *text = text_format("%.*s", (int)content.left, (const char *)content.at);
    char *id_line = text ? strstr(text, "\nID: ") : NULL;
    char *fields = id_line ? strstr(id_line, "\nformat:\n") : NULL;
    uint64_t id = fields ? strtoull(id_line + strlen("\nID: "), NULL, 10) : 0;
    byte_vector description = {0};
    bool is_wanted = fields && map_number(&reader->wanted_ids, id) && !map_get(&reader->formats->by_id, id);
    if (is_wanted && copy_fields(fields + strlen("\nformat:\n"), id, &description))
        parse(reader, id, &description);
    vector_free(&description);
    free(text);
    return !failed();
}

static bool read_descriptions(struct formats_reader *reader, struct reader *data) {
    for (uint32_t count = read_u32(data); count > 0 && !data->overrun; count--)
        if (!keep_going() || !read_description(reader, read_section(data, read_u64(data))))
            return false;
    return true;
}

// A header, two descriptions of the kernel's own buffer, ftrace's events, and then the events of each system.
static bool read_tracing_data(struct formats_reader *reader, struct reader data) {
    static const char magic[] = "\x17\x08\x44tracing";
    const uint8_t *start = read_bytes(&data, strlen(magic));
    read_c_string(&data); // the version
    bool is_big_endian = read_integer(&data, 1);
    reader->long_size = (uint8_t)read_integer(&data, 1);
    read_u32(&data); // the size of a page
    if (!start || memcmp(start, magic, strlen(magic)) != 0 || is_big_endian)
        return true;
    for (int i = 0; i < 2; i++) {
        read_c_string(&data);
        read_bytes(&data, read_u64(&data));
    }
    bool ok = read_descriptions(reader, &data);
    for (uint32_t systems = read_u32(&data); ok && systems > 0 && !data.overrun; systems--) {
        read_c_string(&data);
        ok = read_descriptions(reader, &data);
    }
    return ok;
}

struct tracepoint_formats *tracepoint_formats_read(const struct recording *recording) {
    struct formats_reader reader = {.formats = NEW(struct tracepoint_formats)};
    FOR_EACH (event, &recording->events)
        if (is_tracepoint(*event))
            map_put_number(&reader.wanted_ids, (*event)->config, true);
    struct extent stored = recording->tracing_data;
    byte_vector bytes = {0};
    if (!failed() && stored.file &&
        file_read_onto(stored.file, stored.offset, MIN(stored.size, MAX_TRACING_DATA_SIZE), &bytes))
        read_tracing_data(&reader, reader_of(bytes.items, bytes.count));
    vector_free(&bytes);
    map_free(&reader.wanted_ids);
    if (!failed())
        return reader.formats;
    tracepoint_formats_free(reader.formats);
    return NULL;
}

void tracepoint_formats_free(struct tracepoint_formats *formats) {
    if (!formats)
        return;
    map_free(&formats->by_id);
    arena_free(&formats->arena);
    free(formats);
}

const struct tracepoint_format *tracepoint_format_of(const struct tracepoint_formats *formats,
                                                     const struct event *event) {
    return is_tracepoint(event) ? map_get(&formats->by_id, event->config) : NULL;
}
