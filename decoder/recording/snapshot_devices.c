// A snapshot's cores, with their memory dumps, and its trace sources.
#include "decoder/base/cancellation.h"
#include "decoder/recording/bare_buffer.h"
#include "decoder/recording/bare_registers.h"
#include "decoder/recording/snapshot.h"

#include <strings.h>

static const struct {
    const char *name;
    uint16_t spaces;
} memory_spaces[] = {
    {"ANY", SPACE_ANY},
    {"S", 7 * SPACE_SECURE},
    {"N", 7 * SPACE_NONSECURE},
    {"R", 7 * SPACE_REALM},
    {"ROOT", 7 * SPACE_ROOT},
    {"EL1S", SPACE_SECURE},
    {"SP", SPACE_SECURE},
    {"EL2S", 2 * SPACE_SECURE},
    {"EL3", 4 * (SPACE_SECURE | SPACE_NONSECURE | SPACE_ROOT)},
    {"EL1N", SPACE_NONSECURE},
    {"P", SPACE_NONSECURE},
    {"NP", SPACE_NONSECURE},
    {"EL2", 2 * SPACE_NONSECURE},
    {"EL2N", 2 * SPACE_NONSECURE},
    {"H", 2 * SPACE_NONSECURE},
    {"EL1R", SPACE_REALM},
    {"EL2R", 2 * SPACE_REALM},
};

const char *memory_space_name(uint16_t spaces) {
    for (size_t i = 0; i < COUNT_OF(memory_spaces); i++)
        if (memory_spaces[i].spaces == spaces)
            return memory_spaces[i].name;
    return NULL;
}

static bool has_prefix(const char *text, const char *prefix) {
    return text && strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static bool read_memory_space(const struct ini_file *core, const char *section, uint16_t *spaces) {
    const char *name = ini_value(core, section, "space");
    for (size_t i = 0; i < COUNT_OF(memory_spaces); i++)
        if (strcasecmp(name && *name ? name : "ANY", memory_spaces[i].name) == 0) {
            *spaces = memory_spaces[i].spaces;
            return true;
        }
    return fail("%s: space=%s is not a memory space; expected one like EL1N, EL2, EL3, S, N or ANY",
                core->path, name);
}

static bool read_dump(struct snapshot *snapshot, const struct ini_file *core, const char *section,
                      int32_t cpu) {
    const char *name = ini_value(core, section, "file");
    if (!name || !ini_value(core, section, "address"))
        return fail("%s: the dump [%s] needs file= and address=", core->path, section);
    struct region region = {.permissions = PERMISSION_READ | PERMISSION_EXECUTE};
    uint64_t length = 0;
    if (!ini_number(core, section, "address", &region.start) ||
        !ini_number(core, section, "offset", &region.offset) ||
        !ini_number(core, section, "length", &length) ||
        !read_memory_space(core, section, &region.memory_spaces))
        return false;
    struct file *file = snapshot_data_file(snapshot, name);
    uint64_t held = file ? file->size - MIN(region.offset, file->size) : length;
    region.end = region.start + MIN(length ? MIN(length, held) : held, UINT64_MAX - region.start);
    region.file = recording_add_file(
        snapshot->recording,
        (struct mapped_file){.path = name, .kind = FILE_DUMP, .dump = file, .executable = true});
    return !failed() &&
           recording_add_change(
               snapshot->recording,
               (struct change){.moment = MOMENT_FIRST, .kind = CHANGE_MAP, .pid = cpu, .region = region});
}

static bool read_core(struct snapshot *snapshot, const struct ini_file *core, int32_t number) {
    struct cpu *cpu = recording_add_cpu(snapshot->recording, number);
    if (!cpu)
        return false;
    cpu->core_name = ini_value(core, "device", "type");
    FOR_EACH (entry, &core->entries) {
        bool starts_section =
            entry == core->entries.items || strcasecmp(entry->section, entry[-1].section) != 0;
        if (starts_section && has_prefix(entry->section, "dump") &&
            !(keep_going() && read_dump(snapshot, core, entry->section, number)))
            return false;
    }
    return true;
}

static bool is_core(const struct ini_file *device) {
    return has_prefix(ini_value(device, "device", "class"), "core");
}

// Cores are numbered in the order of the device list.
static int32_t core_of_source(const struct snapshot *snapshot, const char *source) {
    const char *core = NULL;
    FOR_EACH (entry, &snapshot->metadata.entries)
        if (strcasecmp(entry->section, "core_trace_sources") == 0 && strcasecmp(entry->value, source) == 0)
            core = entry->key;
    int32_t number = 0;
    FOR_EACH (device, &snapshot->devices) {
        if (core && is_core(device) && strcasecmp(ini_value(device, "device", "name"), core) == 0)
            return number;
        number += is_core(device);
    }
    if (core)
        recording_note_missing(snapshot->recording, core, "no listed device is a core of that name");
    return UNKNOWN_ID;
}

static char profile_of(const struct cpu *cpu) {
    const char *type = cpu && cpu->core_name ? cpu->core_name : "";
    if (strcasestr(type, "-M"))
        return 'M';
    return strcasestr(type, "-R") ? 'R' : 'A';
}

static bool is_formatted(const struct recording *recording, uint32_t buffer) {
    FOR_EACH (fragment, &recording->fragments)
        if (fragment->buffer == buffer)
            return !fragment->raw;
    return false;
}

static bool read_register(const struct ini_file *source, const char *name, bool is_required,
                          uint64_t *value) {
    if (is_required && !ini_value(source, "regs", name))
        return fail("%s: %s is missing under [regs]", source->path, name);
    return ini_number(source, "regs", name, value);
}

static bool read_trace_id(const struct ini_file *source, struct trace_unit *unit, bool is_required) {
    static const char *const names[] = {
        [PROTOCOL_ETM4] = "TRCTRACEIDR", [PROTOCOL_ETE] = "TRCTRACEIDR", [PROTOCOL_ETM3] = "ETMTRACEIDR",
        [PROTOCOL_PTM] = "ETMTRACEIDR",  [PROTOCOL_STM] = "STMTCSR",     [PROTOCOL_ITM] = "ITMTCR"};
    uint64_t value = 0;
    if (!read_register(source, names[unit->protocol], is_required, &value))
        return false;
    unit->trace_id = (uint8_t)(is_software_source(unit) ? bits_of(value, 22, 16) : bits_of(value, 6, 0));
    return true;
}

static bool read_registers(const struct ini_file *source, struct trace_unit *unit) {
    for (const struct unit_register *which = unit_registers(unit->protocol); which->name; which++) {
        uint64_t value = which->usual;
        if (!read_register(source, which->name, which->is_required, &value))
            return false;
        unit_set_register(unit, which, (uint32_t)value);
    }
    return true;
}

static bool protocol_of(const char *type, enum protocol *protocol) {
    static const struct {
        const char *prefix;
        enum protocol protocol;
    } types[] = {{"ETM4", PROTOCOL_ETM4}, {"ETE", PROTOCOL_ETE}, {"ETM3", PROTOCOL_ETM3},
                 {"PTM", PROTOCOL_PTM},   {"PFT", PROTOCOL_PTM}, {"STM", PROTOCOL_STM},
                 {"ITM", PROTOCOL_ITM}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (has_prefix(type, types[i].prefix)) {
            *protocol = types[i].protocol;
            return true;
        }
    return false;
}

// With one buffer, the whole list of which source went where is optional.
static bool needs_no_listing(const struct snapshot *snapshot) {
    FOR_EACH (entry, &snapshot->metadata.entries)
        if (strcasecmp(entry->section, "source_buffers") == 0)
            return false;
    return snapshot->recording->buffer_names.count == 1;
}

static bool find_sink(const struct snapshot *snapshot, const char *source, const char *buffer,
                      uint32_t *sink) {
    for (*sink = 0; *sink < snapshot->recording->buffer_names.count; ++*sink)
        if (strcasecmp(snapshot->recording->buffer_names.items[*sink], buffer) == 0)
            return true;
    return fail("%s: the source %s names the buffer %s, which is not listed", snapshot->metadata.path, source,
                buffer);
}

static bool read_source(struct snapshot *snapshot, const struct ini_file *source) {
    struct recording *recording = snapshot->recording;
    const char *name = ini_value(source, "device", "name");
    const char *type = ini_value(source, "device", "type");
    const char *buffer = ini_value(&snapshot->metadata, "source_buffers", name);
    if (!buffer && !needs_no_listing(snapshot))
        return true;
    struct trace_unit unit = {.cpu = UNKNOWN_ID};
    if (!protocol_of(type, &unit.protocol))
        return recording_note(recording, NOTE_unsupported_trace, NO_OFFSET, 0, type);
    if (buffer && !find_sink(snapshot, name, buffer, &unit.sink))
        return false;
    if (!is_software_source(&unit))
        unit.cpu = core_of_source(snapshot, name);
    unit.profile = profile_of(recording_cpu(recording, unit.cpu));
    if (!read_registers(source, &unit) || !read_trace_id(source, &unit, is_formatted(recording, unit.sink)))
        return false;
    return recording_add_unit(recording, unit);
}

static bool is_listed(const struct snapshot *snapshot, const char *name) {
    FOR_EACH (device, &snapshot->devices)
        if (strcasecmp(ini_value(device, "device", "name"), name) == 0)
            return true;
    return false;
}

static bool note_unlisted_sources(struct snapshot *snapshot) {
    FOR_EACH (entry, &snapshot->metadata.entries)
        if (strcasecmp(entry->section, "source_buffers") == 0 && !is_listed(snapshot, entry->key) &&
            !(keep_going() && recording_note_missing(snapshot->recording, entry->key,
                                                     "no listed device is a source of that name")))
            return false;
    return true;
}

bool snapshot_read_devices(struct snapshot *snapshot) {
    int32_t cores = 0;
    FOR_EACH (device, &snapshot->devices) {
        if (!ini_value(device, "device", "name") || !ini_value(device, "device", "class"))
            return fail("%s needs name= and class= under [device]", device->path);
        if (is_core(device) && !read_core(snapshot, device, cores++))
            return false;
    }
    FOR_EACH (device, &snapshot->devices)
        if (has_prefix(ini_value(device, "device", "class"), "trace_source") &&
            !(keep_going() && read_source(snapshot, device)))
            return false;
    return note_unlisted_sources(snapshot);
}
