#include "decoder/base/printable.h"
#include "decoder/recording/recording.h"

#include <stdio.h>

bool are_same_mapped_file(const struct mapped_file *a, const struct mapped_file *b) {
    return a->kind == b->kind && strcmp(a->exact_path, b->exact_path) == 0 &&
           memcmp(&a->distinction, &b->distinction, sizeof a->distinction) == 0 &&
           memcmp(&a->build_id, &b->build_id, sizeof a->build_id) == 0;
}

uint64_t hash_mapped_file(const struct mapped_file *file) {
    uint64_t hash = hash_bytes(hash_text(file->exact_path), &file->distinction, sizeof file->distinction);
    return hash_bytes(hash, &file->build_id, sizeof file->build_id);
}

static bool is_wanted_file(const void *object, const void *wanted) {
    return are_same_mapped_file(object, wanted);
}

// simpleperf's own path for ART's code is that of a temporary file, and a different one for every few
// methods.
static const char *shown_path(struct arena *arena, const struct mapped_file *file) {
    if (file->is_art_cache)
        return strstr(file->exact_path, "jit_zygote_cache") ? "[JIT zygote cache]" : "[JIT app cache]";
    return is_printable(file->exact_path) ? file->exact_path
                                          : arena_printable(arena, file->exact_path, SIZE_MAX);
}

static bool keep_names(struct arena *arena, struct mapped_file *file) {
    file->exact_path = arena_text(arena, file->exact_path, SIZE_MAX);
    file->path = file->exact_path ? shown_path(arena, file) : NULL;
    if (!file->path)
        return false;
    bool needs_brackets = file->path[0] != '[';
    file->label = needs_brackets ? arena_format(arena, "[%s]", path_base_name(file->path)) : file->path;
    return file->label != NULL;
}

struct mapped_file *recording_add_file(struct recording *recording, struct mapped_file wanted) {
    wanted.exact_path = wanted.path;
    wanted.recording = recording;
    uint64_t key = hash_mapped_file(&wanted);
    struct mapped_file *file = map_find(&recording->mapped_file_by_key, &key, is_wanted_file, &wanted);
    if (file) {
        file->executable |= wanted.executable;
        return file;
    }
    file = ARENA_NEW(&recording->arena, struct mapped_file);
    if (!file)
        return NULL;
    *file = wanted;
    if (!keep_names(&recording->arena, file) || !map_put(&recording->mapped_file_by_key, key, file))
        return NULL;
    return vector_push(&recording->mapped_files, file) ? file : NULL;
}

bool file_is_anonymous_memory(const struct mapped_file *file) {
    if (file->kind != FILE_JIT && file->kind != FILE_NONE)
        return false;
    return starts_with(file->path, "//anon") || starts_with(file->path, "/anon_hugepage");
}

void build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]) {
    text[0] = 0;
    for (size_t i = 0; i < id->size; i++)
        snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
}
