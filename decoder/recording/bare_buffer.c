// It becomes what a snapshot with one buffer and no memory dumps would be.
#include "decoder/recording/bare_buffer.h"

#include "decoder/base/cancellation.h"
#include "decoder/coresight/frames.h"
#include "decoder/coresight/port.h"
#include "decoder/recording/bare_registers.h"

#include <stdio.h>
#include <strings.h>

#define BYTES_SNIFFED (16 * MIB)

enum { LONG_SYNC_ZEROS = 11, SHORT_SYNC_ZEROS = 5, STM_SYNC_ONES = 10, SYNC_END = 0x80, TRACE_INFO = 0x01 };

// The sync packets among one source's bytes, which tell the protocols apart.
struct sniffer {
    size_t zeros, ones; // how many 0x00 or 0xff bytes came last
    bool has_bytes, follows_long_sync;
    bool has_etm4_sync, has_short_sync, has_stm_sync;
};

// A buffer while its sources are found. A raw stream has one, with the ID 0.
struct bare_buffer {
    struct recording *recording;
    const struct input_options *options;
    struct sniffer sniffers[UINT8_MAX / 2 + 1];
    int32_t cores;
};

bool recording_add_buffer(struct recording *recording, const char *name, struct file *file,
                          enum input_format format) {
    uint32_t number = (uint32_t)recording->buffer_names.count;
    if (!vector_push(&recording->buffer_names, name) || !file)
        return !failed();
    struct fragment fragment = {.kind = TRACE_ETM,
                                .bytes = {.file = file, .size = file->size},
                                .cpu = UNKNOWN_ID,
                                .tid = UNKNOWN_ID,
                                .since = MOMENT_FIRST,
                                .until = MOMENT_FIRST,
                                .order = number,
                                .buffer = number,
                                .raw = format == FORMAT_RAW};
    if (format == FORMAT_TPIU) {
        struct file *spool = recording_spool(recording);
        if (!spool || !port_capture_to_frames(file, spool, &fragment.bytes))
            return false;
        if (fragment.bytes.size == 0 && file->size > 0)
            return recording_note(recording, NOTE_no_sync, 0, file->size,
                                  "no frame sync in a trace port capture");
    }
    return fragment.bytes.size == 0 || vector_push(&recording->fragments, fragment);
}

static void sniff(struct sniffer *sniffer, uint8_t byte) {
    sniffer->has_bytes = true;
    sniffer->has_etm4_sync |= sniffer->follows_long_sync && byte == TRACE_INFO;
    sniffer->has_short_sync |= byte == SYNC_END && sniffer->zeros >= SHORT_SYNC_ZEROS;
    // The sync ends in a zero nibble; a run of ETMv4 atoms need not.
    sniffer->has_stm_sync |= sniffer->ones >= STM_SYNC_ONES && (byte == 0x0f || (byte & 0x0f) == 0);
    sniffer->follows_long_sync = byte == SYNC_END && sniffer->zeros >= LONG_SYNC_ZEROS;
    sniffer->zeros = byte == 0 ? sniffer->zeros + 1 : 0;
    sniffer->ones = byte == UINT8_MAX ? sniffer->ones + 1 : 0;
}

static bool sniff_sources(struct bare_buffer *buffer, const struct fragment *fragment) {
    byte_vector bytes = {0};
    if (file_read_onto(fragment->bytes.file, fragment->bytes.offset, MIN(fragment->bytes.size, BYTES_SNIFFED),
                       &bytes)) {
        uint8_t id = 0;
        for (size_t at = 0; fragment->raw && at < bytes.count; at++)
            sniff(&buffer->sniffers[0], bytes.items[at]);
        for (size_t at = 0; !fragment->raw && at + FRAME_SIZE <= bytes.count; at += FRAME_SIZE) {
            struct framed_byte unpacked[FRAME_SIZE];
            size_t count = frame_unpack_all(bytes.items + at, &id, unpacked);
            for (size_t i = 0; i < count; i++)
                sniff(&buffer->sniffers[unpacked[i].id], unpacked[i].value);
        }
    }
    vector_free(&bytes);
    return !failed() && keep_going();
}

// False if neither the options nor its sync packets say.
static bool find_protocol(const struct bare_buffer *buffer, uint8_t id, enum protocol *protocol) {
    const struct input_options *options = buffer->options;
    const struct sniffer *sniffer = &buffer->sniffers[id];
    const struct protocol_choice *choice =
        options->protocols[id].is_given ? &options->protocols[id] : &options->protocols[0];
    if (choice->is_given) {
        *protocol = choice->protocol;
        return true;
    }
    *protocol = sniffer->has_etm4_sync ? PROTOCOL_ETM4 : PROTOCOL_STM;
    return sniffer->has_etm4_sync || (sniffer->has_stm_sync && !sniffer->has_short_sync);
}

static const struct register_setting *setting_named(const struct input_options *options, const char *name) {
    for (size_t i = 0; i < options->register_count; i++)
        if (strcasecmp(options->registers[i].name, name) == 0)
            return &options->registers[i];
    return NULL;
}

static bool set_registers(struct bare_buffer *buffer, struct trace_unit *unit) {
    byte_vector assumed = {0};
    for (const struct unit_register *which = unit_registers(unit->protocol); which->name; which++) {
        const struct register_setting *setting = setting_named(buffer->options, which->name);
        unit_set_register(unit, which, setting ? setting->value : which->usual);
        if (!setting && !is_software_source(unit))
            bytes_format(&assumed, "%s %s=0x%x", assumed.count ? "," : protocol_name(unit->protocol),
                         which->name, which->usual);
    }
    if (assumed.count && !failed())
        recording_note(buffer->recording, NOTE_assumed_registers, NO_OFFSET, 0, (char *)assumed.items);
    vector_free(&assumed);
    return !failed();
}

static bool add_source(struct bare_buffer *buffer, uint8_t id) {
    struct recording *recording = buffer->recording;
    struct trace_unit unit = {.profile = 'A', .cpu = UNKNOWN_ID, .trace_id = id};
    if (buffer->options->profile)
        unit.profile = buffer->options->profile;
    if (!find_protocol(buffer, id, &unit.protocol)) {
        char source[32] = "";
        if (id)
            snprintf(source, sizeof source, "@0x%02x", id);
        return fail(
            "%s: the trace does not show its protocol; pass protocol=NAME%s, with etm3, ptm, itm, stm, etm4 or ete",
            recording->path, source);
    }
    if (!is_software_source(&unit)) {
        unit.cpu = buffer->cores++;
        if (!recording_add_cpu(recording, unit.cpu))
            return false;
    }
    return set_registers(buffer, &unit) && recording_add_unit(recording, unit);
}

// Damage makes up IDs, but hardly a sync packet in them.
static bool is_in_use(const struct bare_buffer *buffer, uint8_t id) {
    const struct sniffer *sniffer = &buffer->sniffers[id];
    return buffer->options->protocols[id].is_given || sniffer->has_short_sync || sniffer->has_stm_sync;
}

static bool add_sources(struct bare_buffer *buffer) {
    const struct input_options *options = buffer->options;
    if (options->format == FORMAT_RAW)
        return add_source(buffer, 0);
    for (size_t i = 0; i < options->trace_id_count; i++)
        if (!add_source(buffer, options->trace_ids[i]))
            return false;
    for (uint8_t id = 1; options->trace_id_count == 0 && id <= MAX_TRACE_ID; id++)
        if (is_in_use(buffer, id) && !add_source(buffer, id))
            return false;
    return buffer->recording->units.count > 0 ||
           fail(
               "%s has no frames with a sync packet; for one source's plain bytes pass format=raw, and for a "
               "capture from a trace port format=tpiu",
               buffer->recording->path);
}

static bool is_register_used(const struct recording *recording, const char *name) {
    FOR_EACH (unit, &recording->units)
        for (const struct unit_register *which = unit_registers(unit->protocol); which->name; which++)
            if (strcasecmp(which->name, name) == 0)
                return true;
    return false;
}

bool bare_buffer_read(struct recording *recording, struct file *file, const struct input_options *options) {
    struct bare_buffer buffer = {.recording = recording, .options = options};
    recording->container = CONTAINER_SNAPSHOT;
    recording->has_processes = false;
    recording_add_trace(recording, TRACE_ETM, 0);
    if (!recording_add_buffer(recording, path_base_name(recording->path), file, options->format))
        return false;
    if (recording->fragments.count == 0)
        return fail("%s has no frame sync, so it is no capture from a trace port; try format=coresight",
                    recording->path);
    if (!sniff_sources(&buffer, recording->fragments.items) || !add_sources(&buffer))
        return false;
    for (size_t i = 0; i < options->register_count; i++)
        if (!is_register_used(recording, options->registers[i].name))
            return fail("register=%s: decoding this trace uses no register of that name",
                        options->registers[i].name);
    return true;
}

bool recording_add_unit(struct recording *recording, struct trace_unit unit) {
    bool is_32_bit = unit.protocol == PROTOCOL_ETM3 || unit.protocol == PROTOCOL_PTM || unit.profile == 'M';
    if (recording->machine != MACHINE_ARM64 && !is_software_source(&unit))
        recording->machine = is_32_bit ? MACHINE_ARM : MACHINE_ARM64;
    return vector_push(&recording->units, unit);
}
