#include "decoder/base/map.h"

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, MIN(size - at, 8));
        hash = hash_mix(hash, word);
    }
    return hash_mix(hash, size);
}

static bool grow(struct map *map) {
    struct map grown = {.count = map->count, .capacity = MAX(map->capacity * 2, 16)};
    grown.entries = allocate(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            *map_entry_for(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return true;
}

bool map_put_number(struct map *map, uint64_t key, uintptr_t value) {
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    struct map_entry *entry = map_entry_for(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){.key = key, .value = value};
    return true;
}

void *map_find(const struct map *map, uint64_t *key, bool (*matches)(const void *object, const void *wanted),
               const void *wanted) {
    for (;; ++*key) {
        void *object = map_get(map, *key);
        if (!object || matches(object, wanted))
            return object;
    }
}

void map_free(struct map *map) {
    free(map->entries);
    *map = (struct map){0};
}
