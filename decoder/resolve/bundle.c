// A bundle is a recording with what the search found for each binary beside it, under the names that
// search_bundle tries. A recording that is a folder, or one of several, has a folder of its own with all
// that.
#include "decoder/resolve/bundle.h"

#include "decoder/resolve/bundle_folder.h"
#include "decoder/symbols/bundled_options.h"
#include "decoder/symbols/loaders.h"
#include "decoder/symbols/search.h"
#include "decoder/symbols/split_dwarf.h"

#include <strings.h>
#include <unistd.h>

// The gathering of one mapped file's things.
struct gathering {
    struct bundle_folder *folder;
    const struct mapped_file *file;
};

// One of `file` and `path` is given, or neither if there is nothing to add.
static bool add(struct gathering gathering, const char *leaf, const struct file *file, const char *path) {
    char *name = file || path ? bundled_path(gathering.file, leaf) : NULL;
    if (name && file)
        bundle_add_file(gathering.folder, name, file);
    else if (name)
        bundle_add_path(gathering.folder, name, path);
    free(name);
    return !failed();
}

static bool add_split_units(void *context) {
    struct gathering *gathering = context;
    struct line_index *index = gathering->file->binary->lines;
    FOR_EACH (unit, &index->units) {
        Dwarf_Die root;
        char leaf[BUNDLED_NAME_SIZE];
        const char *path =
            libdw_has_room() && split_unit_open(index, unit, &root) ? split_unit_found_at(index, leaf) : NULL;
        if (!add(*gathering, leaf, NULL, path))
            return false;
    }
    return true;
}

static bool add_debug_files(struct gathering gathering) {
    struct binary *binary = gathering.file->binary;
    if (!binary_locate_debug(binary) || !add(gathering, BUNDLED_DEBUG_FILE, binary->debug.file, NULL))
        return false;
    struct line_index *index = binary_line_index(binary);
    if (!index)
        return !failed();
    return add(gathering, BUNDLED_SUPPLEMENT, NULL, index->supplement_found_at) &&
           line_index_read(index, add_split_units, &gathering);
}

// The copy that the kernel's or a module's names would come from, unless the recording holds it.
static bool add_kallsyms(struct gathering gathering) {
    struct binary *binary = gathering.file->binary;
    const struct recording *recording = gathering.file->recording;
    byte_vector text = {0};
    const char *found_at = read_kallsyms(binary, KALLSYMS_CERTAIN, &text);
    if (!found_at && !gathering.file->embedded.size)
        found_at = read_kallsyms(binary, KALLSYMS_LIKELY, &text);
    char *name =
        found_at && found_at != recording->path ? bundled_path(gathering.file, BUNDLED_KALLSYMS) : NULL;
    if (name)
        bundle_add_bytes(gathering.folder, name, &text);
    free(name);
    vector_free(&text);
    return !failed();
}

static bool add_jit_map(struct gathering gathering) {
    struct binary *binary = gathering.file->binary;
    if (!binary_load_symbols(binary))
        return false;
    bool has_map = binary->symbols.symbols.count && binary->symbols.symbols.items->origin == ORIGIN_JIT_MAP;
    return !has_map || add(gathering, BUNDLED_JIT_MAP, NULL, binary->symbols_found_at);
}

static bool add_binary(struct gathering gathering) {
    const struct mapped_file *file = gathering.file;
    struct binary *binary = file->binary;
    if (file->kind == FILE_JIT)
        return add_jit_map(gathering);
    if (!file->executable || file->dump || !binary_locate(binary))
        return !failed();
    if (file->kind == FILE_KERNEL && !add_kallsyms(gathering))
        return false;
    if (!binary->image.file)
        return true;
    // The recording finds such a library by its offset in the APK.
    if (file->distinction.apk_offset && ends_with(binary->image.found_at, ".apk"))
        add(gathering, BUNDLED_APK, NULL, binary->image.found_at);
    else if (!file->given_path) // else the recording or the options bring it
        add(gathering, BUNDLED_IMAGE, binary->image.file, NULL);
    return !failed() && add_debug_files(gathering);
}

static bool add_kernel_copy(struct bundle_folder *folder, const char *directory) {
    static const char *const names[] = {"kcore_dir/kcore", "kcore_dir/kallsyms", "kcore_dir/modules"};
    for (size_t i = 0; i < COUNT_OF(names) && !failed(); i++) {
        char *path = path_under(directory, path_base_name(names[i]));
        if (path && access(path, F_OK) == 0)
            bundle_add_path(folder, names[i], path);
        free(path);
    }
    return !failed();
}

static bool is_snapshot_folder(const struct recording *recording) {
    const char *path = recording->files.items[0]->path;
    return path && strcasecmp(path_base_name(path), "snapshot.ini") == 0;
}

// The files that make up the recording keep their places in its folder. perf calls the main one "data".
static bool add_recording(struct bundle_folder *folder, const struct recording *recording) {
    const struct file *first = recording->files.items[0];
    if (!*folder->prefix)
        return bundle_add_file(folder, "perf.data", first);
    bool is_snapshot = is_snapshot_folder(recording);
    if (!is_snapshot && !bundle_add_file(folder, "data", first))
        return false;
    size_t length = strlen(recording->directory);
    FOR_EACH (file, &recording->files) {
        const char *path = (*file)->path;
        if (!path || (!is_snapshot && (*file == first || !starts_with(path_base_name(path), "data."))))
            continue;
        bool is_inside = starts_with(path, recording->directory) && path[length] == '/';
        if (!bundle_add_file(folder, is_inside ? path + length : path_base_name(path), *file))
            return false;
    }
    return !recording->kcore_directory || add_kernel_copy(folder, recording->kcore_directory);
}

static bool add_given_file(void *context, const char *name, const char *path) {
    return bundle_add_path(context, name, path);
}

static bool add_input(struct bundle_folder *folder, const struct input *input) {
    byte_vector listing = {0};
    if (add_recording(folder, input->recording) &&
        list_bundled_options(input->recording, &input->options->search, add_given_file, folder, &listing))
        bundle_add_bytes(folder, BUNDLED_OPTIONS, &listing);
    vector_free(&listing);
    FOR_EACH (file, &input->recording->mapped_files)
        if (failed() || !add_binary((struct gathering){.folder = folder, .file = *file}))
            return false;
    return !failed();
}

static const char *folder_for(const struct trace *trace, size_t number, struct arena *arena) {
    const struct recording *recording = trace->inputs.items[number]->recording;
    if (trace->inputs.count > 1)
        return arena_format(arena, "recording-%05zu", number + 1);
    return recording->kcore_directory || is_snapshot_folder(recording) ? "perf.data" : "";
}

bool bundle_write(struct trace *trace, const char *directory, int64_t *size) {
    struct bundle_folder folder = {0};
    bool ok = bundle_folder_start(&folder, directory);
    for (size_t number = 0; ok && number < trace->inputs.count; number++) {
        folder.prefix = folder_for(trace, number, &folder.arena);
        ok = folder.prefix && add_input(&folder, trace->inputs.items[number]);
    }
    folder.prefix = "";
    if (ok) // which marks it as a bundle
        bundle_add_bytes(&folder, BUNDLED_OPTIONS, &(byte_vector){0});
    *size += folder.size;
    return bundle_folder_finish(&folder);
}
