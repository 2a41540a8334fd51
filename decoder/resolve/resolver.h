// The one way from a machine, a process, a time and an address to a place. Every kind of trace names its code
// and data through these functions, so that they all follow the same rules.
#pragma once

#include "decoder/symbols/place.h"

struct stream;

// Who ran something, and so whose addresses it used.
struct who {
    const struct stream *stream;
    int32_t stream_number, cpu, pid, tid, el; // UNKNOWN_ID when not known
    bool is_guest;          // it ran in a virtual machine, whose addresses are not the recorded ones
    uint16_t memory_spaces; // in a snapshot, the dumps that it can see; 0 for all
    const char *comm;
    struct space *space;
};

// `pid` may be UNKNOWN_ID. Narrows `*valid`, if given, to the moments for which the answer holds. In a
// recording without processes, the space is the core's.
struct who who_at(const struct stream *stream, int32_t cpu, int32_t pid, int32_t tid, int64_t moment,
                  struct window *valid);

// A window of one moment is exact: a mapping that came later does not count. In a longer one it does, if
// nothing else held the address. Where different code held it in turn, the place has no mapping and
// `*is_ambiguous` is set.
struct place place_find(const struct who *who, uint64_t address, struct window window, bool *is_ambiguous);
// For such an address: the executable mappings that held it within the window, oldest first. Stores up to
// `capacity` of them, and returns how many there are.
size_t place_candidates(const struct who *who, uint64_t address, struct window window,
                        const struct mapping **candidates, size_t capacity);
// For an address that holds data, which is often in no mapping of its file: .bss is anonymous memory.
struct location data_location_at(const struct who *who, uint64_t address, int64_t moment);

// The mappings that one thread found last. A zeroed cache is empty.
struct mapping_cache {
    const struct mapping *recent[32];
};

struct place place_look_up(struct mapping_cache *cache, const struct who *who, uint64_t address,
                           struct window window);

static inline const struct mapping **mapping_cache_slot(struct mapping_cache *cache, uint64_t address) {
    return &cache->recent[(address >> 18) * 0x9e3779b97f4a7c15 >> 59];
}

// place_find, through a cache.
static inline struct place place_at(struct mapping_cache *cache, const struct who *who, uint64_t address,
                                    struct window window) {
    const struct mapping *mapping = *mapping_cache_slot(cache, address);
    if (mapping && !who->is_guest && mapping_covers(mapping, address) &&
        mapping_lives_through(mapping, window) &&
        (mapping->space == who->space || mapping->space->pid == UNKNOWN_ID))
        return place_in(mapping, address);
    return place_look_up(cache, who, address, window);
}
