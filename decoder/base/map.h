// A hash map from 64-bit keys to pointers or non-zero numbers. A zeroed map is empty.
#pragma once

#include "decoder/base/allocate.h"

// A key and its value.
struct map_entry {
    uint64_t key;
    uintptr_t value; // 0 marks a free entry
};

// Open addressing; `capacity` is a power of two.
struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

static inline uint64_t hash_text(const char *text) {
    return hash_bytes(0, text, strlen(text));
}

static inline struct map_entry *map_entry_for(const struct map *map, uint64_t key) {
    size_t index = hash_mix(0, key) & (map->capacity - 1);
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

static inline uintptr_t map_number(const struct map *map, uint64_t key) {
    return map->count ? map_entry_for(map, key)->value : 0;
}

static inline void *map_get(const struct map *map, uint64_t key) {
    return (void *)map_number(map, key);
}

bool map_put_number(struct map *map, uint64_t key, uintptr_t value);

static inline bool map_put(struct map *map, uint64_t key, const void *value) {
    return map_put_number(map, key, (uintptr_t)value);
}

// For keys wider than 64 bits. Starts at their hash in `*key` and steps over other objects; when it finds
// none that `matches`, it leaves in `*key` where to put the new one.
void *map_find(const struct map *map, uint64_t *key, bool (*matches)(const void *object, const void *wanted),
               const void *wanted);

void map_free(struct map *map);
