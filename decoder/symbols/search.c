#include "decoder/symbols/search.h"

#include "decoder/symbols/this_machine.h"

#include <errno.h>
#include <stdio.h>
#include <zlib.h>

static bool is_over(const struct search *search) {
    return search->found_at || failed();
}

void search_under(struct search *search, const char *root, const char *path) {
    char *joined = is_over(search) ? NULL : path_under(root, path);
    if (!joined)
        return;
    const char *why_not;
    errno = 0;
    struct file *file = file_try_open(joined, &why_not);
    bool is_absent = !file && (errno == ENOENT || errno == ENOTDIR);
    if (file)
        why_not = search->accept(search, file, joined);
    if (file && why_not)
        file_close(file);
    if (!why_not) {
        search->found_at = binary_keep_text(search->binary, joined);
        return;
    }
    if (!is_absent)
        binary_reject(search->binary, joined, why_not);
    free(joined);
}

void search_format(struct search *search, const char *root, const char *format, ...) {
    char path[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    search_under(search, root, path);
}

void search_given(struct search *search, const char *path) {
    search->place = PLACE_GIVEN;
    if (path)
        search_under(search, "", path);
}

void search_recorded_path(struct search *search, const char *path) {
    search->place = PLACE_RECORDED_PATH;
    if (path[0] == '/')
        search_under(search, "", path);
}

_Static_assert(sizeof(struct file_distinction) == 48, "users' bundles depend on this layout");

// The checksum covers all that tells mapped files apart. The kernel and its modules share one kallsyms.
char *bundled_path(const struct mapped_file *file, const char *leaf) {
    if (strcmp(leaf, BUNDLED_KALLSYMS) == 0) {
        const struct mapped_file *kernel = recorded_kernel(file->recording);
        if (!kernel)
            return text_format(BUNDLE_FOLDER "/%s", leaf);
        file = kernel;
    }
    unsigned long checksum = crc32(0, (const uint8_t *)file->exact_path, (unsigned)strlen(file->exact_path));
    checksum = crc32(checksum, file->build_id.bytes, sizeof file->build_id.bytes);
    checksum = crc32(checksum, (const uint8_t *)&file->distinction, sizeof file->distinction);
    return text_format(BUNDLE_FOLDER "/%08lx-%.100s/%s", checksum, path_base_name(file->path), leaf);
}

void search_bundle(struct search *search, const char *leaf) {
    char *path = is_over(search) ? NULL : bundled_path(search->binary->file, leaf);
    search->place = PLACE_GIVEN;
    if (path)
        search_under(search, search->binary->file->recording->directory, path);
    free(path);
}

void search_symfs(struct search *search, const char *path) {
    search->place = PLACE_SYMFS;
    FOR_EACH (root, &search->binary->options->search.symfs)
        search_under(search, *root, path);
    FOR_EACH (root, &search->binary->options->search.symfs)
        search_under(search, *root, path_base_name(path));
}

void build_id_format_unpadded(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]) {
    static const uint8_t zeros[12];
    struct build_id unpadded = *id;
    if (id->size == MAX_BUILD_ID && memcmp(id->bytes + 16, zeros, 4) == 0)
        unpadded.size = memcmp(id->bytes + 8, zeros, 12) == 0 ? 8 : 16;
    build_id_format(&unpadded, text);
}

static void search_cache_entry(struct search *search, const char *root, const char *id, const char *leaf) {
    search_format(search, root, ".build-id/%.2s/%s/%s", id, id + 2, leaf);
    // In old caches the link points straight at the file.
    char *link = strcmp(leaf, "debug") == 0 ? NULL : text_format("%s/.build-id/%.2s/%s", root, id, id + 2);
    struct stat status;
    if (link && stat(link, &status) == 0 && S_ISREG(status.st_mode))
        search_under(search, "", link);
    free(link);
}

void search_build_id_cache(struct search *search, const struct build_id *id, const char *leaf) {
    const char *given = search->binary->options->search.buildid_dir, *home = getenv("HOME");
    if (!id->size || is_over(search) || !(given || home))
        return;
    search->place = PLACE_BY_BUILD_ID;
    char *root = given ? text_copy(given) : text_format("%s/.debug", home);
    if (!root)
        return;
    char text[BUILD_ID_TEXT_SIZE];
    build_id_format(id, text);
    search_cache_entry(search, root, text, leaf);
    build_id_format_unpadded(id, text);
    search_cache_entry(search, root, text, leaf);
    free(root);
}

// binary_cache/build_id_list has lines of "0xID=path".
static void search_listed_by_id(struct search *search, const char *cache) {
    const char *id = search->binary->file->build_id_text, *why_not;
    char *path = id && !is_over(search) ? path_under(cache, "build_id_list") : NULL;
    struct file *list = path ? file_try_open(path, &why_not) : NULL;
    byte_vector text = {0};
    char *line = list && file_read_all(list, 64 * MIB, &text) ? strstr((char *)text.items, id) : NULL;
    if (line) {
        line[strcspn(line, "\r\n")] = 0;
        search_under(search, cache, line + strcspn(line, "=") + (strchr(line, '=') != NULL));
    }
    vector_free(&text);
    file_close(list);
    free(path);
}

void search_beside_recording(struct search *search, const char *path) {
    const char *directory = search->binary->file->recording->directory;
    search->place = PLACE_BESIDE_RECORDING;
    search_under(search, directory, path_base_name(path));
    char *cache = is_over(search) ? NULL : path_under(directory, "binary_cache");
    if (cache) {
        search_under(search, cache, path);
        search_listed_by_id(search, cache);
    }
    free(cache);
}
