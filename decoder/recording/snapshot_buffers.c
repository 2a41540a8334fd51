// A snapshot's trace buffers: each is one fragment.
#include "decoder/base/cancellation.h"
#include "decoder/recording/snapshot.h"

#include <strings.h>

enum { MAX_BUFFERS = 1024 };
#define FULL_SYNC 0x7fffffffu
#define HALF_SYNC 0x7fffu

// Turns a trace port's output into plain frames, as a memory buffer would hold them.
struct port {
    uint32_t recent; // the last four bytes, newest on top
    bool synced;
    size_t filled;
    uint8_t frame[FRAME_SIZE];
};

static bool take_port_byte(struct port *port, uint8_t byte, byte_vector *frames) {
    port->recent = port->recent >> 8 | (uint32_t)byte << 24;
    if (port->recent == FULL_SYNC) {
        port->synced = true;
        port->filled = 0;
    } else if (port->synced) {
        port->frame[port->filled++] = byte;
        if (port->filled % 2 == 0 && port->recent >> 16 == HALF_SYNC)
            port->filled -= 2;
    }
    if (port->filled < FRAME_SIZE)
        return true;
    port->filled = 0;
    return bytes_append(frames, port->frame, FRAME_SIZE);
}

static bool strip_port_syncs(struct recording *recording, struct extent *bytes) {
    struct file *capture = bytes->file, *spool = recording_spool(recording);
    if (!spool)
        return false;
    *bytes = (struct extent){spool, spool->size, 0};
    struct port port = {0};
    byte_vector input = {0}, frames = {0};
    bool ok = true;
    for (uint64_t done = 0; ok && done < capture->size; done += input.count) {
        input.count = frames.count = 0;
        ok = keep_going() && file_read_onto(capture, done, MIN(capture->size - done, MIB), &input);
        for (size_t i = 0; ok && i < input.count; i++)
            ok = take_port_byte(&port, input.items[i], &frames);
        ok = ok && file_append(spool, frames.items, frames.count);
    }
    vector_free(&input);
    vector_free(&frames);
    bytes->size = spool->size - bytes->offset;
    return ok && (port.synced || !capture->size ||
                  recording_note(recording, NOTE_no_sync, 0, capture->size,
                                 "no frame sync in a trace port capture"));
}

static bool read_buffer(struct snapshot *snapshot, const char *section) {
    struct recording *recording = snapshot->recording;
    const struct ini_file *ini = &snapshot->metadata;
    const char *name = ini_value(ini, section, "name"), *path = ini_value(ini, section, "file");
    const char *format = ini_value(ini, section, "format");
    if (!name || !path || !format)
        return fail("%s: the buffer [%s] needs name=, file= and format=", ini->path, section);
    if (recording->buffer_names.count == MAX_BUFFERS)
        return fail("%s lists more than the limit of %d buffers", ini->path, MAX_BUFFERS);
    struct fragment fragment = {
        .cpu = UNKNOWN_ID, .tid = UNKNOWN_ID, .since = MOMENT_FIRST, .until = MOMENT_FIRST};
    fragment.buffer = fragment.order = (uint32_t)recording->buffer_names.count;
    fragment.raw = strcasecmp(format, "source_data") == 0;
    bool from_port = strcasecmp(format, "dstream_coresight") == 0;
    if (!fragment.raw && !from_port && strcasecmp(format, "coresight") != 0)
        return fail("%s: format=%s; expected coresight, dstream_coresight or source_data", ini->path, format);
    struct file *file =
        vector_push(&recording->buffer_names, name) ? snapshot_data_file(snapshot, path) : NULL;
    if (!file)
        return !failed();
    fragment.bytes = (struct extent){file, 0, file->size};
    return (!from_port || strip_port_syncs(recording, &fragment.bytes)) &&
           (fragment.bytes.size == 0 || vector_push(&recording->fragments, fragment));
}

bool snapshot_read_buffers(struct snapshot *snapshot) {
    FOR_EACH (entry, &snapshot->metadata.entries) {
        if (strcasecmp(entry->section, "trace_buffers") != 0 || strcasecmp(entry->key, "buffers") != 0)
            continue;
        for (const char *list = entry->value; *(list += strspn(list, ", \t"));) {
            size_t length = strcspn(list, ",");
            while (list[length - 1] == ' ' || list[length - 1] == '\t')
                length--;
            const char *section = arena_text(&snapshot->recording->arena, list, length);
            if (!section || !read_buffer(snapshot, section))
                return false;
            list += length;
        }
    }
    return snapshot->recording->buffer_names.count > 0 ||
           fail("%s names no buffer: expected buffers= under [trace_buffers]", snapshot->metadata.path);
}
