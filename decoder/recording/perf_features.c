// The feature sections of perf's and simpleperf's headers.
#include "decoder/base/printable.h"
#include "decoder/recording/perf.h"

#include <inttypes.h>
#include <stdio.h>

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_DESCRIPTION = 8,
    FEATURE_CPU_ID = 9,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_TOPOLOGY = 13,
    FEATURE_NUMA = 14,
    FEATURE_CLOCK_DATA = 29,
    FEATURE_LAST_OF_PERF = 34,
    FEATURE_FILE = 128,
    FEATURE_META_INFO = 129,
    FEATURE_UNWIND_FILE_LIST = 130,
    FEATURE_UNWIND_FILES = 131,
    FEATURE_FILE2 = 132,
    FEATURE_BRANCH_LIST = 133,
    FEATURE_INITIAL_MAPPINGS = 134,
};

#define MAX_FEATURE_SIZE (64 * MIB)

static struct reader read_string(struct reader *content) {
    return read_section(content, read_u32(content));
}

static const char *keep_string(struct perf_reader *perf, struct reader *content) {
    return perf_keep_name(perf, read_string(content));
}

static bool read_build_ids(struct perf_reader *perf, struct reader *content) {
    while (content->left >= RECORD_HEADER_SIZE) {
        struct record entry = record_at(content->at);
        content->overrun = entry.size < RECORD_HEADER_SIZE || !read_bytes(content, entry.size);
        if (content->overrun)
            break;
        if (!perf_read_build_id(perf, entry))
            return false;
    }
    return true;
}

static bool read_arch(struct perf_reader *perf, struct reader *content) {
    const char *name = keep_string(perf, content);
    if (!name)
        return false;
    // armv8l is what an arm64 kernel calls itself to a 32-bit process.
    if (starts_with(name, "aarch64") || starts_with(name, "arm64") || starts_with(name, "armv8"))
        perf->recording->machine = MACHINE_ARM64;
    else if (starts_with(name, "arm"))
        perf->recording->machine = MACHINE_ARM;
    else if (strcmp(name, "x86_64") == 0 || strcmp(name, "amd64") == 0)
        perf->recording->machine = MACHINE_X86_64;
    else if (ends_with(name, "86"))
        perf->recording->machine = MACHINE_X86;
    return recording_add_fact(perf->recording, "uname_machine", name);
}

static bool read_cpu_count(struct perf_reader *perf, struct reader *content) {
    uint32_t available = read_u32(content);
    perf->cpu_count = MIN(available, MAX_CPUS);
    for (uint32_t number = 0; number < perf->cpu_count; number++)
        if (!recording_add_cpu(perf->recording, number))
            return false;
    return true;
}

static bool read_cpu_id(struct perf_reader *perf, struct reader *content) {
    const char *text = keep_string(perf, content);
    if (text && starts_with(text, "0x"))
        perf->recording->first_midr = (uint32_t)strtoull(text, NULL, 16);
    return recording_add_fact(perf->recording, "cpu_id", text);
}

static bool read_command_line(struct perf_reader *perf, struct reader *content) {
    byte_vector line = {0};
    bool is_recorder = true;
    for (uint32_t count = read_u32(content); count > 0 && !content->overrun && !failed(); count--) {
        const char *word = keep_string(perf, content);
        if (!word)
            break;
        is_recorder &= strcmp(word, "--") != 0;
        perf->snapshot_mode |= is_recorder && (strcmp(word, "-S") == 0 || starts_with(word, "--snapshot"));
        if (!line.count && strstr(word, "simpleperf"))
            perf->recording->container = CONTAINER_SIMPLEPERF;
        bytes_format(&line, "%s%s", line.count ? " " : "", word);
    }
    const char *kept = arena_text(&perf->recording->arena, (char *)line.items, line.count);
    vector_free(&line);
    return recording_add_fact(perf->recording, "command_line", kept) && !failed();
}

static bool read_event_names(struct perf_reader *perf, struct reader *content) {
    struct recording *recording = perf->recording;
    uint32_t count = read_u32(content), attribute_size = read_u32(content);
    for (uint32_t index = 0; index < count && !content->overrun; index++) {
        read_bytes(content, attribute_size);
        uint32_t id_count = read_u32(content);
        const char *name = keep_string(perf, content);
        const uint8_t *ids = read_array(content, id_count, 8);
        struct event *event = ids && id_count ? map_get(&recording->event_by_id, load_u64(ids)) : NULL;
        if (!event && index < recording->events.count)
            event = recording->events.items[index];
        if (!name)
            return false;
        if (event && *name)
            event->name = name;
    }
    return true;
}

static bool read_topology(struct perf_reader *perf, struct reader *content) {
    for (int sibling_lists = 0; sibling_lists < 2; sibling_lists++)
        for (uint32_t count = read_u32(content); count > 0 && !content->overrun; count--)
            read_string(content);
    for (uint32_t number = 0; number < perf->cpu_count && content->left >= 8; number++) {
        perf->recording->cpus.items[number].core = read_i32(content);
        perf->recording->cpus.items[number].socket = read_i32(content);
    }
    return true;
}

// `list` is like "0-3,8". `*budget` bounds the work of lists that repeat themselves.
static void assign_node(struct recording *recording, const char *list, int32_t node, size_t *budget) {
    for (char *end = NULL; *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
        size_t first = strtoul(list, &end, 10), last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (size_t number = first; number <= last && number < recording->cpus.count && *budget;
             number++, --*budget)
            recording->cpus.items[number].numa_node = node;
    }
}

static bool read_numa(struct perf_reader *perf, struct reader *content) {
    size_t budget = MAX_CPUS;
    for (uint32_t count = read_u32(content); count > 0 && !content->overrun; count--) {
        int32_t node = read_i32(content);
        read_bytes(content, 16); // total and free memory
        const char *list = keep_string(perf, content);
        if (!list)
            return false;
        assign_node(perf->recording, list, node, &budget);
    }
    return true;
}

static bool read_clock_data(struct perf_reader *perf, struct reader *content) {
    read_bytes(content, 8); // version and clock id
    uint64_t wall = read_u64(content);
    perf->recording->wall_clock_offset = (int64_t)(wall - read_u64(content));
    perf->recording->has_wall_clock = !content->overrun;
    return true;
}

// Lines are joined with spaces.
static const char *keep_lines(struct arena *arena, const char *text) {
    char *joined = text_copy(text);
    if (!joined)
        return NULL;
    for (char *end = strchr(joined, '\n'); end; end = strchr(end, '\n'))
        *end = ' ';
    const char *kept = arena_printable(arena, joined, SIZE_MAX);
    free(joined);
    return kept;
}

static bool read_meta_info(struct perf_reader *perf, struct reader *content) {
    struct arena *arena = &perf->recording->arena;
    while (content->left && *content->at) {
        const char *key = arena_printable(arena, read_c_string(content), SIZE_MAX);
        const char *value = read_c_string(content);
        if (key && strcmp(key, "event_type_info") == 0)
            perf->simpleperf_events = arena_text(arena, value, SIZE_MAX);
        if (!recording_add_fact(perf->recording, key, keep_lines(arena, value)))
            return false;
    }
    return true;
}

// Each feature that is read at once has a reader, or is one string that becomes a fact.
static const struct {
    bool (*read)(struct perf_reader *perf, struct reader *content);
    const char *fact;
} features[] = {
    [FEATURE_BUILD_IDS] = {.read = read_build_ids},
    [FEATURE_HOST] = {.fact = "host"},
    [FEATURE_OS_RELEASE] = {.fact = "kernel"},
    [FEATURE_VERSION] = {.fact = "perf_version"},
    [FEATURE_ARCH] = {.read = read_arch},
    [FEATURE_CPU_COUNT] = {.read = read_cpu_count},
    [FEATURE_CPU_DESCRIPTION] = {.fact = "cpu_description"},
    [FEATURE_CPU_ID] = {.read = read_cpu_id},
    [FEATURE_COMMAND_LINE] = {.read = read_command_line},
    [FEATURE_EVENT_NAMES] = {.read = read_event_names},
    [FEATURE_TOPOLOGY] = {.read = read_topology},
    [FEATURE_NUMA] = {.read = read_numa},
    [FEATURE_CLOCK_DATA] = {.read = read_clock_data},
    [FEATURE_META_INFO] = {.read = read_meta_info},
};

static bool is_wanted(uint64_t number) {
    return number < COUNT_OF(features) && (features[number].read || features[number].fact);
}

static bool note_feature(struct perf_reader *perf, enum note_kind kind, uint64_t number) {
    char subject[32];
    snprintf(subject, sizeof subject, "feature %" PRIu64, number);
    return recording_note(perf->recording, kind, perf->offset, 1, subject);
}

bool perf_read_feature(struct perf_reader *perf, uint64_t number, struct reader content) {
    if (!is_wanted(number))
        return number <= FEATURE_LAST_OF_PERF ||
               (number >= FEATURE_FILE && number <= FEATURE_INITIAL_MAPPINGS) ||
               note_feature(perf, NOTE_unknown_feature, number);
    bool was_empty = content.left == 0;
    bool ok = features[number].read
                  ? features[number].read(perf, &content)
                  : recording_add_fact(perf->recording, features[number].fact, keep_string(perf, &content));
    return ok && (!content.overrun || was_empty || note_feature(perf, NOTE_damaged_feature, number));
}

// The path comes first in both encodings; in the protobuf it is field 1, with a length of one or two bytes.
static struct reader embedded_path(struct reader entry, bool is_protobuf) {
    if (!is_protobuf)
        return entry;
    const uint8_t *head = read_bytes(&entry, 2);
    if (!head || head[0] != 0x0a)
        return reader_of("", 0);
    uint64_t length = head[1] & 0x7f;
    if (head[1] & 0x80)
        length |= read_integer(&entry, 1) << 7;
    return read_section(&entry, length);
}

// Notes where each file's symbols are, and leaves them unread until a query needs a name.
static bool index_embedded_symbols(struct perf_reader *perf, unsigned number, struct extent section) {
    for (uint64_t at = 0; section.size - at >= 4;) {
        uint8_t head[4096];
        struct reader reader = reader_of(head, MIN(sizeof head, section.size - at));
        if (!file_read(section.file, section.offset + at, head, reader.left))
            return false;
        uint32_t size = read_u32(&reader);
        if (size == 0 || size > section.size - at - 4)
            return size == 0 || note_feature(perf, NOTE_damaged_feature, number);
        const char *path =
            copy_text_field(embedded_path(reader, number == FEATURE_FILE2), &perf->recording->arena);
        struct path_detail *detail = path ? perf_detail_of(perf, path) : NULL;
        if (!detail)
            return false;
        detail->embedded =
            (struct extent){.file = section.file, .offset = section.offset + at + 4, .size = size};
        detail->embedded_is_protobuf = number == FEATURE_FILE2;
        at += 4 + (uint64_t)size;
    }
    return true;
}

// Where the recording notes a section that is read only when a query needs it. NULL for other features.
static struct extent *place_of_section(struct recording *recording, unsigned number) {
    switch (number) {
    case FEATURE_TRACING_DATA: return &recording->tracing_data;
    case FEATURE_UNWIND_FILE_LIST: return &recording->unwind_file_list;
    case FEATURE_UNWIND_FILES: return &recording->unwind_files;
    case FEATURE_BRANCH_LIST: return &recording->branch_list;
    default: return NULL;
    }
}

static bool read_wanted_section(struct perf_reader *perf, unsigned number, struct extent section) {
    if (section.size > MAX_FEATURE_SIZE)
        return note_feature(perf, NOTE_damaged_feature, number);
    byte_vector content = {0};
    bool ok = file_read_onto(section.file, section.offset, section.size, &content) &&
              perf_read_feature(perf, number, reader_of(content.items, content.count));
    vector_free(&content);
    return ok;
}

bool perf_read_feature_section(struct perf_reader *perf, unsigned number, struct extent section) {
    perf->offset = section.offset;
    if (number >= FEATURE_FILE && number <= FEATURE_INITIAL_MAPPINGS)
        perf->recording->container = CONTAINER_SIMPLEPERF;
    struct extent *place = place_of_section(perf->recording, number);
    if (place)
        *place = section;
    if (number == FEATURE_FILE || number == FEATURE_FILE2)
        return index_embedded_symbols(perf, number, section);
    if (number == FEATURE_INITIAL_MAPPINGS)
        return perf_walk(perf, section);
    if (is_wanted(number))
        return read_wanted_section(perf, number, section);
    return perf_read_feature(perf, number, reader_of("", 0));
}
