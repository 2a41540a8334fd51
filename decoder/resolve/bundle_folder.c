#include "decoder/resolve/bundle_folder.h"

#include "decoder/base/cancellation.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

// A file that the folder has already. Further names for it are hard links.
struct copy {
    const char *source, *place;
};

static bool fail_to_write(const char *path) {
    return fail("cannot write %s: %s", path, strerror(errno));
}

static bool is_new_or_empty(const char *path) {
    DIR *listing = opendir(path);
    if (!listing)
        return errno == ENOENT || fail_to_write(path);
    size_t count = 0;
    while (count <= 2 && readdir(listing))
        count++;
    closedir(listing);
    return count <= 2 || fail("%s is not empty; a bundle needs a new folder", path); // it lists "." and ".."
}

// Only its owner can read it, as with perf.data: it may hold the kernel's addresses.
bool bundle_folder_start(struct bundle_folder *folder, const char *destination) {
    size_t length = strlen(destination);
    while (length > 1 && destination[length - 1] == '/')
        length--;
    folder->prefix = "";
    folder->destination = arena_text(&folder->arena, destination, length);
    if (!folder->destination || !is_new_or_empty(folder->destination))
        return false;
    char *pattern = arena_format(&folder->arena, "%s.partial-XXXXXX", folder->destination);
    folder->temporary = pattern ? mkdtemp(pattern) : NULL;
    return folder->temporary || fail_to_write(destination);
}

// NULL on failure, and if the name is taken.
static const char *make_place(struct bundle_folder *folder, const char *name) {
    char *root = arena_format(&folder->arena, "%s/%s", folder->temporary, folder->prefix);
    char *joined = root ? path_under(root, name) : NULL;
    char *place = joined ? arena_text(&folder->arena, joined, SIZE_MAX) : NULL;
    free(joined);
    if (!place || access(place, F_OK) == 0)
        return NULL;
    for (char *slash = place + strlen(folder->temporary); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        bool exists = mkdir(place, S_IRWXU) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists) {
            fail_to_write(folder->destination);
            return NULL;
        }
    }
    return place;
}

static bool write_all(struct bundle_folder *folder, FILE *output, const void *data, size_t size) {
    folder->size += (int64_t)size;
    return !size || fwrite(data, 1, size, output) == size || fail_to_write(folder->destination);
}

static bool close_output(struct bundle_folder *folder, FILE *output) {
    if (!output || fclose(output) != 0)
        return fail_to_write(folder->destination);
    return !failed();
}

static bool copy_contents(struct bundle_folder *folder, const char *place, const struct file *file) {
    FILE *output = fopen(place, "wxe");
    byte_vector buffer = {0};
    for (uint64_t done = 0; output && done < file->size; done += buffer.count) {
        buffer.count = 0;
        if (!keep_going() || !file_read_onto(file, done, MIN(file->size - done, MIB), &buffer) ||
            !write_all(folder, output, buffer.items, buffer.count))
            break;
    }
    vector_free(&buffer);
    return close_output(folder, output);
}

static bool is_copy_of(const void *object, const void *wanted) {
    return strcmp(((const struct copy *)object)->source, wanted) == 0;
}

bool bundle_add_file(struct bundle_folder *folder, const char *name, const struct file *file) {
    const char *place = make_place(folder, name);
    if (!place)
        return !failed();
    if (!file->path)
        return copy_contents(folder, place, file);
    uint64_t key = hash_text(file->path);
    struct copy *copy = map_find(&folder->copies, &key, is_copy_of, file->path);
    if (copy)
        return link(copy->place, place) == 0 || copy_contents(folder, place, file);
    copy = ARENA_NEW(&folder->arena, struct copy);
    if (!copy)
        return false;
    *copy = (struct copy){.source = arena_text(&folder->arena, file->path, SIZE_MAX), .place = place};
    return copy->source && map_put(&folder->copies, key, copy) && copy_contents(folder, place, file);
}

bool bundle_add_path(struct bundle_folder *folder, const char *name, const char *path) {
    struct file *file = file_open(path);
    bool ok = file && bundle_add_file(folder, name, file);
    file_close(file);
    return ok;
}

bool bundle_add_bytes(struct bundle_folder *folder, const char *name, const byte_vector *bytes) {
    const char *place = make_place(folder, name);
    if (!place)
        return !failed();
    FILE *output = fopen(place, "wxe");
    if (output)
        write_all(folder, output, bytes->items, bytes->count);
    return close_output(folder, output);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position) {
    (void)status, (void)kind, (void)position;
    return remove(path);
}

bool bundle_folder_finish(struct bundle_folder *folder) {
    enum { MAX_OPEN_FOLDERS = 8 };
    if (!failed() && rename(folder->temporary, folder->destination) != 0)
        fail_to_write(folder->destination);
    if (failed() && folder->temporary)
        nftw(folder->temporary, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    map_free(&folder->copies);
    arena_free(&folder->arena);
    return !failed();
}
