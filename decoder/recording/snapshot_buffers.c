// A snapshot's trace buffers: each is one fragment.
#include "decoder/recording/bare_buffer.h"
#include "decoder/recording/snapshot.h"

#include <strings.h>

enum { MAX_BUFFERS = 1024 };

static bool read_format(const struct ini_file *ini, const char *name, enum input_format *format) {
    if (strcasecmp(name, "source_data") == 0)
        *format = FORMAT_RAW;
    else if (strcasecmp(name, "coresight") == 0)
        *format = FORMAT_CORESIGHT;
    else if (strcasecmp(name, "dstream_coresight") == 0)
        *format = FORMAT_TPIU;
    else
        return fail("%s: format=%s; expected coresight, dstream_coresight or source_data", ini->path, name);
    return true;
}

static bool read_buffer(struct snapshot *snapshot, const char *section) {
    const struct ini_file *ini = &snapshot->metadata;
    const char *name = ini_value(ini, section, "name");
    const char *path = ini_value(ini, section, "file");
    const char *format_name = ini_value(ini, section, "format");
    if (!name || !path || !format_name)
        return fail("%s: the buffer [%s] needs name=, file= and format=", ini->path, section);
    if (snapshot->recording->buffer_names.count == MAX_BUFFERS)
        return fail("%s lists more than the limit of %d buffers", ini->path, MAX_BUFFERS);
    enum input_format format;
    if (!read_format(ini, format_name, &format))
        return false;
    return recording_add_buffer(snapshot->recording, name, snapshot_data_file(snapshot, path), format);
}

static bool read_listed_buffers(struct snapshot *snapshot, const char *list) {
    static const char separators[] = ", \t";
    for (list += strspn(list, separators); *list; list += strspn(list, separators)) {
        size_t length = strcspn(list, ",");
        while (list[length - 1] == ' ' || list[length - 1] == '\t')
            length--;
        const char *section = arena_text(&snapshot->recording->arena, list, length);
        if (!section || !read_buffer(snapshot, section))
            return false;
        list += length;
    }
    return true;
}

bool snapshot_read_buffers(struct snapshot *snapshot) {
    FOR_EACH (entry, &snapshot->metadata.entries) {
        bool is_list =
            strcasecmp(entry->section, "trace_buffers") == 0 && strcasecmp(entry->key, "buffers") == 0;
        if (is_list && !read_listed_buffers(snapshot, entry->value))
            return false;
    }
    return snapshot->recording->buffer_names.count > 0 ||
           fail("%s names no buffer: expected buffers= under [trace_buffers]", snapshot->metadata.path);
}
