// Reads a perf.data from its header down, in the file, pipe and directory layouts.
#include "decoder/recording/perf.h"

#include <dirent.h>
#include <inttypes.h>

enum { PIPE_HEADER_SIZE = 16, OLD_HEADER_SIZE = 72, HEADER_SIZE = 104, SECTION_SIZE = 16 };
enum { MIN_ATTRIBUTE_SIZE = 64, FEATURE_COUNT = 256, FEATURE_DIRECTORY = 24 };
#define MAX_HEADER_TABLE (64 * MIB)

// The start of a perf.data.
struct header {
    uint64_t size, attribute_stride;
    struct extent attributes, data;
    uint8_t features[FEATURE_COUNT / 8];
};

static struct extent read_extent(struct reader *reader, struct file *file) {
    uint64_t offset = read_u64(reader);
    return (struct extent){.file = file, .offset = offset, .size = read_u64(reader)};
}

static bool is_in_file(struct extent extent) {
    return extent.offset <= extent.file->size && extent.size <= extent.file->size - extent.offset;
}

static bool has_feature(const struct header *header, unsigned number) {
    return header->features[number / 8] >> number % 8 & 1;
}

static bool read_header(const struct recording *recording, struct file *file, struct header *header) {
    uint8_t bytes[HEADER_SIZE] = {0};
    if (!file_read(file, 0, bytes, MIN(file->size, sizeof bytes)))
        return false;
    struct reader reader = reader_of(bytes + 8, sizeof bytes - 8);
    header->size = read_u64(&reader);
    if (file->size < PIPE_HEADER_SIZE || (header->size <= HEADER_SIZE && file->size < header->size))
        return fail("%s is cut short inside its header, after %" PRIu64 " bytes", recording->path,
                    file->size);
    if (header->size != PIPE_HEADER_SIZE && header->size != OLD_HEADER_SIZE && header->size != HEADER_SIZE)
        return fail("%s has a damaged header: its size field is %" PRIu64, recording->path, header->size);
    header->attribute_stride = read_u64(&reader);
    header->attributes = read_extent(&reader, file);
    header->data = read_extent(&reader, file);
    if (header->size == HEADER_SIZE)
        memcpy(header->features, bytes + OLD_HEADER_SIZE, sizeof header->features);
    return true;
}

// `*budget` keeps events that all point at one huge table from costing quadratic time.
static bool read_table(struct perf_reader *perf, struct extent table, byte_vector *bytes, size_t *budget) {
    if (!is_in_file(table))
        return fail("%s is cut short or damaged: its table of events lies outside the file",
                    perf->recording->path);
    if (table.size > *budget)
        return fail("%s: its table of events is over the limit of %zu MiB", perf->recording->path,
                    MAX_HEADER_TABLE / MIB);
    *budget -= table.size;
    bytes->count = 0;
    return file_read_onto(table.file, table.offset, table.size, bytes);
}

static bool read_events(struct perf_reader *perf, const struct header *header) {
    uint64_t stride = header->attribute_stride;
    if (stride < MIN_ATTRIBUTE_SIZE + SECTION_SIZE)
        return fail("%s has a damaged header: its events are %" PRIu64 " bytes long", perf->recording->path,
                    stride);
    byte_vector table = {0}, ids = {0};
    size_t budget = MAX_HEADER_TABLE;
    bool ok = read_table(perf, header->attributes, &table, &budget);
    for (struct reader reader = reader_of(table.items, table.count); ok && reader.left >= stride;) {
        struct event *event = perf_add_event(perf, read_section(&reader, stride - SECTION_SIZE));
        struct extent id_table = read_extent(&reader, header->data.file);
        ok = event && read_table(perf, id_table, &ids, &budget);
        ok = ok && perf_add_event_ids(perf, event, reader_of(ids.items, ids.count));
    }
    vector_free(&table);
    vector_free(&ids);
    return ok;
}

static bool note_missing_sections(struct perf_reader *perf, const struct file *file) {
    return recording_note(perf->recording, NOTE_cut_short, file->size, 0, "header sections");
}

static bool read_features(struct perf_reader *perf, const struct header *header) {
    struct file *file = header->data.file;
    uint64_t entry = header->data.offset + header->data.size;
    for (unsigned number = 0; number < FEATURE_COUNT; number++) {
        if (!has_feature(header, number))
            continue;
        uint8_t bytes[SECTION_SIZE];
        if (!is_in_file((struct extent){.file = file, .offset = entry, .size = sizeof bytes}))
            return note_missing_sections(perf, file);
        if (!file_read(file, entry, bytes, sizeof bytes))
            return false;
        struct reader reader = reader_of(bytes, sizeof bytes);
        struct extent section = read_extent(&reader, file);
        if (is_in_file(section) && !perf_read_feature_section(perf, number, section))
            return false;
        if (!is_in_file(section) && !note_missing_sections(perf, file))
            return false;
        entry += SECTION_SIZE;
    }
    return true;
}

static bool read_file_layout(struct perf_reader *perf, struct header *header) {
    struct extent data = header->data;
    if (!read_events(perf, header))
        return false;
    if (data.size > 0 && is_in_file(data))
        return read_features(perf, header) && perf_walk(perf, data);
    struct extent present = {.file = data.file, .offset = MIN(data.offset, data.file->size)};
    present.size = data.file->size - present.offset;
    // perf writes the size of the data last.
    enum note_kind kind = data.size == 0 ? NOTE_unfinished : NOTE_cut_short;
    uint64_t offset = data.size == 0 ? NO_OFFSET : data.file->size;
    if (!recording_note(perf->recording, kind, offset, data.size - MIN(present.size, data.size), NULL))
        return false;
    return perf_walk(perf, present);
}

// One more than the highest N of any data.N, and at least 1.
static unsigned count_thread_files(const char *directory) {
    unsigned long count = 1;
    DIR *listing = opendir(directory);
    if (!listing)
        return 1;
    for (struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (!starts_with(entry->d_name, "data."))
            continue;
        char *end = NULL;
        unsigned long number = strtoul(entry->d_name + strlen("data."), &end, 10);
        if (!*end && number < MAX_CPUS)
            count = MAX(count, number + 1);
    }
    closedir(listing);
    return (unsigned)count;
}

static bool read_thread_file(struct perf_reader *perf, const char *directory, unsigned number) {
    struct recording *recording = perf->recording;
    const char *why_not = NULL, *path = arena_format(&recording->arena, "%s/data.%u", directory, number);
    struct file *file = recording_keep(recording, path ? file_try_open(path, &why_not) : NULL);
    if (!file)
        return !failed() && recording_note_missing(recording, path_base_name(path), why_not);
    bool ok = perf_walk(perf, (struct extent){.file = file, .size = file->size});
    file_park(file);
    return ok;
}

// perf record --threads writes data.0, data.1 and so on beside the header.
static bool read_thread_files(struct perf_reader *perf, const char *directory) {
    for (unsigned number = 0, count = count_thread_files(directory); number < count; number++)
        if (!read_thread_file(perf, directory, number))
            return false;
    return true;
}

static int compare_switches(const void *left, const void *right) {
    const struct task_switch *a = left, *b = right;
    if (a->cpu != b->cpu)
        return COMPARE(a->cpu, b->cpu);
    if (a->moment != b->moment)
        return COMPARE(a->moment, b->moment);
    bool a_leaves = a->kind == SWITCH_OUT, b_leaves = b->kind == SWITCH_OUT;
    return a_leaves != b_leaves ? b_leaves - a_leaves : COMPARE(a->tid, b->tid);
}

static int compare_changes(const void *left, const void *right) {
    const struct change *a = left, *b = right;
    return a->moment != b->moment ? COMPARE(a->moment, b->moment) : COMPARE(a->order, b->order);
}

static int compare_pokes(const void *left, const void *right) {
    return COMPARE(((const struct text_poke *)left)->moment, ((const struct text_poke *)right)->moment);
}

static bool finish(struct perf_reader *perf) {
    struct recording *recording = perf->recording;
    if (!recording->events.count)
        return fail("%s is cut short or damaged: it declares no event", recording->path);
    bool has_arm_trace =
        recording_has_trace(recording, TRACE_ETM) || recording_has_trace(recording, TRACE_SPE);
    if (recording->machine == MACHINE_UNKNOWN && has_arm_trace)
        recording->machine = MACHINE_ARM64;
    vector_sort(&recording->changes, compare_changes);
    vector_sort(&recording->switches, compare_switches);
    vector_sort(&recording->pokes, compare_pokes);
    return perf_name_events(perf) && perf_finish_mappings(perf) && perf_assign_trace_ids(perf) &&
           perf_cut_fragments(perf);
}

static bool read_all(struct perf_reader *perf, struct file *file, const char *directory) {
    struct recording *recording = perf->recording;
    struct header header = {0};
    if (!read_header(recording, file, &header))
        return false;
    if (header.size == PIPE_HEADER_SIZE)
        return perf_walk(
            perf, (struct extent){.file = file, .offset = header.size, .size = file->size - header.size});
    bool has_threads = has_feature(&header, FEATURE_DIRECTORY);
    if (!directory && (has_threads || strcmp(path_base_name(recording->path), "data") == 0))
        directory = recording->directory;
    if (directory)
        recording->kcore_directory = arena_format(&recording->arena, "%s/kcore_dir", directory);
    if (failed() || !read_file_layout(perf, &header))
        return false;
    return !has_threads || read_thread_files(perf, directory);
}

bool perf_read(struct recording *recording, struct file *file, const char *directory) {
    struct perf_reader perf = {.recording = recording, .first_trace_start = MOMENT_LAST};
    bool ok = read_all(&perf, file, directory) && finish(&perf);
    map_free(&perf.cpu_by_event_id);
    map_free(&perf.details_by_path);
    vector_free(&perf.payloads);
    vector_free(&perf.aux_records);
    vector_free(&perf.hardware_ids);
    vector_free(&perf.ring_owners);
    vector_free(&perf.split_record);
    return ok;
}
