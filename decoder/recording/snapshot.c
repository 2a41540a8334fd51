// Finds and loads the .ini files of an Arm snapshot directory.
#include "decoder/recording/snapshot.h"

#include <dirent.h>
#include <strings.h>

enum { MAX_DEVICES = 2048 };

// A file of the snapshot that has been opened.
struct named_file {
    const char *name;
    struct file *file;
};

static bool has_name(const void *object, const void *wanted) {
    return strcmp(((const struct named_file *)object)->name, wanted) == 0;
}

// Snapshots come from Windows, where the case of a file's name does not matter.
static void match_case(char *path) {
    char *directory = path_directory(path), *name = path + (path_base_name(path) - path);
    DIR *listing = directory ? opendir(directory) : NULL;
    for (struct dirent *entry = listing ? readdir(listing) : NULL; entry; entry = readdir(listing))
        if (strcasecmp(entry->d_name, name) == 0)
            memcpy(name, entry->d_name, strlen(name));
    if (listing)
        closedir(listing);
    free(directory);
}

static void match_case_below(char *path, size_t root_length) {
    char *below = path[root_length] ? path + root_length + 1 : path + root_length;
    for (char *slash = strchr(below, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        match_case(path);
        *slash = '/';
    }
    match_case(path);
}

static struct file *open_within(struct snapshot *snapshot, char *name, const char **why_not) {
    for (char *backslash = strchr(name, '\\'); backslash; backslash = strchr(backslash, '\\'))
        *backslash = '/';
    char *path = path_under(snapshot->directory, name);
    struct file *file = path ? file_try_open(path, why_not) : NULL;
    size_t length = strlen(snapshot->directory);
    if (path && !file) {
        match_case_below(path, length);
        file = file_try_open(path, why_not);
    }
    free(path);
    if (file && length > 1 && (!starts_with(file->path, snapshot->directory) || file->path[length] != '/')) {
        *why_not = "a link that leaves the snapshot's folder";
        file_close(file);
        return NULL;
    }
    if (file)
        file_park(file);
    return recording_keep(snapshot->recording, file);
}

struct file *snapshot_file(struct snapshot *snapshot, const char *name, const char **why_not) {
    struct arena *arena = &snapshot->recording->arena;
    uint64_t key = hash_text(name);
    struct named_file *known = map_find(&snapshot->files_by_name, &key, has_name, name);
    *why_not = "out of memory";
    if (known)
        return known->file;
    char *writable = arena_text(arena, name, SIZE_MAX);
    known = ARENA_NEW(arena, struct named_file);
    if (!writable || !known)
        return NULL;
    *known = (struct named_file){.name = name, .file = open_within(snapshot, writable, why_not)};
    return known->file && map_put(&snapshot->files_by_name, key, known) ? known->file : NULL;
}

struct file *snapshot_data_file(struct snapshot *snapshot, const char *name) {
    const char *why_not;
    struct file *file = snapshot_file(snapshot, name, &why_not);
    if (!file && !failed())
        recording_note_missing(snapshot->recording, name, why_not);
    return file;
}

static bool load(struct snapshot *snapshot, const char *name, struct ini_file *ini) {
    const char *why_not;
    struct file *file = snapshot_file(snapshot, name, &why_not);
    if (!file && strcmp(name, "snapshot.ini") == 0)
        return fail("%s is a folder that holds no recording: neither snapshot.ini nor perf's file 'data'",
                    snapshot->recording->path);
    return file ? ini_file_read(ini, file, &snapshot->recording->arena)
                : fail("%s: cannot read '%s': %s", snapshot->recording->path, name, why_not);
}

static bool load_listed_files(struct snapshot *snapshot, const struct ini_file *index) {
    FOR_EACH (entry, &index->entries) {
        if (strcasecmp(entry->section, "device_list") != 0)
            continue;
        if (snapshot->devices.count == MAX_DEVICES)
            return fail("%s lists more than the limit of %d devices", index->path, MAX_DEVICES);
        if (!vector_push(&snapshot->devices, (struct ini_file){0}) ||
            !load(snapshot, entry->value, vector_last(&snapshot->devices)))
            return false;
    }
    const char *metadata = ini_value(index, "trace", "metadata");
    if (!metadata || !snapshot->devices.count)
        return fail("%s needs a [device_list] and, under [trace], metadata=FILE", index->path);
    const char *description = ini_value(index, "snapshot", "description");
    return (!description || recording_add_fact(snapshot->recording, "description", description)) &&
           load(snapshot, metadata, &snapshot->metadata);
}

static bool read_files(struct snapshot *snapshot, struct ini_file *index) {
    if (!load(snapshot, "snapshot.ini", index) || !load_listed_files(snapshot, index))
        return false;
    if (!snapshot_read_buffers(snapshot) || !snapshot_read_devices(snapshot))
        return false;
    return ini_number(&snapshot->metadata, "timestamp", "frequency",
                      &snapshot->recording->time_conversion.hz);
}

bool snapshot_read(struct recording *recording, const char *directory) {
    struct snapshot snapshot = {.recording = recording, .directory = directory};
    struct ini_file index = {0};
    recording->container = CONTAINER_SNAPSHOT;
    recording->has_processes = false;
    recording_add_trace(recording, TRACE_ETM, 0);
    bool ok = read_files(&snapshot, &index);
    ini_file_free(&index);
    ini_file_free(&snapshot.metadata);
    FOR_EACH (device, &snapshot.devices)
        ini_file_free(device);
    vector_free(&snapshot.devices);
    map_free(&snapshot.files_by_name);
    return ok;
}
