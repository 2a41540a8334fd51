// Tells what kind of input a path names, and hands it to that kind's reader.
#include "decoder/recording/bare_buffer.h"

#include <strings.h>

// Files that users mistake for recordings.
static const struct {
    size_t offset;
    const char *magic, *verdict;
} unreadable[] = {
    {0, "2ELIFREP", "was recorded on a big-endian machine, which armtrace cannot read; use perf"},
    {0, "PERFFILE", "has the layout of perf before Linux 3.4; record it again with a newer perf"},
    {0, "\x1f\x8b", "is a gzip archive; unpack it first"},
    {0, "BZh", "is a bzip2 archive; unpack it first (perf archive holds binaries: see buildid_dir)"},
    {0, "\xfd\x37\x7a\x58\x5a", "is an xz archive; unpack it first"},
    {0, "\x28\xb5\x2f\xfd", "is a zstd archive; unpack it first"},
    {0, "PK\x03\x04", "is a zip archive; unpack it first"},
    {257, "ustar", "is a tar archive; unpack it first"},
    {0, "\177ELF", "is an ELF file, not a recording; name its folder with symfs=DIR"},
    {0, "SQLite format 3", "is an SQLite database, not a recording; use ATTACH"},
    {0, "SIMPLEPERF", "is simpleperf's report format, not a recording; open the perf.data it came from"},
};

static bool read_raw_spe(struct recording *recording, struct file *file) {
    recording->container = CONTAINER_RAW_SPE;
    recording->machine = MACHINE_ARM64;
    recording_add_trace(recording, TRACE_SPE, 0);
    return vector_push(&recording->fragments, (struct fragment){.kind = TRACE_SPE,
                                                                .bytes = {file, 0, file->size},
                                                                .cpu = UNKNOWN_ID,
                                                                .tid = UNKNOWN_ID,
                                                                .since = MOMENT_FIRST,
                                                                .until = MOMENT_LAST});
}

// The older layout has the same text, as the first field of a message.
static bool is_branch_list(const char *head) {
    return starts_with(head, "simpleperf:EtmBranchList") ||
           starts_with(head, "\n\x18simpleperf:EtmBranchList");
}

static bool read_branch_list(struct recording *recording, struct file *file) {
    recording->container = CONTAINER_SIMPLEPERF;
    recording->branch_list = (struct extent){.file = file, .size = file->size};
    return true;
}

static bool read_file(struct recording *recording, struct file *opened, const char *directory,
                      const struct input_options *options) {
    struct file *file = recording_keep(recording, opened);
    char head[512] = "";
    if (!file || !file_read(file, 0, head, MIN(file->size, sizeof head - 1)))
        return false;
    if (file->size == 0)
        return fail("%s is empty", recording->path);
    if (strncmp(head, "PERFILE2", MIN(file->size, 8)) == 0)
        return perf_read(recording, file, directory);
    if (is_branch_list(head))
        return read_branch_list(recording, file);
    if (options->format == FORMAT_SPE)
        return read_raw_spe(recording, file);
    if (is_bare_format(options->format))
        return bare_buffer_read(recording, file, options);
    if (file->path && strcasecmp(path_base_name(file->path), "snapshot.ini") == 0)
        return snapshot_read(recording, recording->directory);
    for (size_t i = 0; i < COUNT_OF(unreadable); i++)
        if (starts_with(head + unreadable[i].offset, unreadable[i].magic))
            return fail("%s %s", recording->path, unreadable[i].verdict);
    return fail("%s is not a recording: expected a perf.data or a snapshot folder (raw SPE bytes need "
                "format=spe, and a bare trace buffer format=coresight)",
                recording->path);
}

// perf's folders hold a file named `data`.
static bool read_directory(struct recording *recording) {
    const char *directory = recording->directory, *why_not;
    const char *data = arena_format(&recording->arena, "%s/data", directory);
    struct file *file = data ? file_try_open(data, &why_not) : NULL;
    if (file)
        return read_file(recording, file, directory, &(struct input_options){0});
    return !failed() && snapshot_read(recording, directory);
}

static bool set_directory(struct recording *recording, bool is_directory) {
    char *given = is_directory ? text_copy(recording->path) : path_directory(recording->path);
    char resolved[4096];
    if (given)
        recording->directory =
            arena_format(&recording->arena, "%s", realpath(given, resolved) ? resolved : given);
    free(given);
    return recording->directory != NULL;
}

static bool read_input(struct recording *recording, const struct options *options) {
    const char *path = recording->path;
    struct stat status = {0};
    bool is_stream = strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
    if (!set_directory(recording, S_ISDIR(status.st_mode)))
        return false;
    if (S_ISDIR(status.st_mode))
        return read_directory(recording);
    return read_file(recording, is_stream ? file_drain(path) : file_open(path), NULL, &options->input);
}

// A counter's frequency gives times, but does not put them on the clock of any side-band records.
static bool apply_options(struct recording *recording, const struct input_options *options) {
    bool is_bare = is_bare_format(options->format) && !recording->has_processes;
    if (options->bare_key && !is_bare)
        return fail(
            "%s= describes a bare trace buffer, so it needs format=coresight, format=tpiu or format=raw and such a file",
            options->bare_key);
    if (options->timestamp_hz && recording->has_processes)
        return fail("timestamp_hz= is for snapshots and bare trace buffers, and %s is neither",
                    recording->path);
    if (options->timestamp_hz)
        recording->time_conversion.hz = options->timestamp_hz;
    recording->time_conversion.known |= recording->time_conversion.hz != 0;
    if (options->midr)
        recording->first_midr = (uint32_t)options->midr;
    return true;
}

struct recording *recording_open(const char *path, const struct options *options) {
    struct recording *recording = NEW(struct recording);
    if (!recording)
        return NULL;
    recording->has_processes = true;
    recording->earliest = MOMENT_LAST;
    recording->latest = MOMENT_FIRST;
    recording->path = arena_text(&recording->arena, path, SIZE_MAX);
    if (!recording->path || !read_input(recording, options) || failed() ||
        !apply_options(recording, &options->input)) {
        recording_close(recording);
        return NULL;
    }
    return recording;
}
