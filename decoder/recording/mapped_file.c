#include "decoder/recording/recording.h"

#include <stdio.h>

static bool is_same_file(const void *object, const void *wanted) {
    const struct mapped_file *a = object, *b = wanted;
    return a->kind == b->kind && a->pid == b->pid && a->anchor_address == b->anchor_address &&
           strcmp(a->path, b->path) == 0 && memcmp(&a->build_id, &b->build_id, sizeof a->build_id) == 0;
}

struct mapped_file *recording_add_file(struct recording *recording, struct mapped_file wanted) {
    uint64_t key = hash_mix(hash_text(wanted.path), (uint32_t)wanted.pid ^ wanted.anchor_address);
    key = hash_bytes(key, &wanted.build_id, sizeof wanted.build_id);
    struct mapped_file *file = map_find(&recording->mapped_file_by_key, &key, is_same_file, &wanted);
    if (file) {
        file->executable |= wanted.executable;
        return file;
    }
    file = ARENA_NEW(&recording->arena, struct mapped_file);
    if (!file)
        return NULL;
    *file = wanted;
    file->recording = recording;
    file->path = arena_text(&recording->arena, wanted.path, SIZE_MAX);
    bool ok = file->path && map_put(&recording->mapped_file_by_key, key, file) &&
              vector_push(&recording->mapped_files, file);
    return ok ? file : NULL;
}

void build_id_format(const struct build_id *id, char text[2 * MAX_BUILD_ID + 1]) {
    text[0] = 0;
    for (size_t i = 0; i < id->size; i++)
        snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
}
