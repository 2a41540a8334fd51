// From a machine, a process, a time and an address to a place.
#pragma once

#include "decoder/symbols/place.h"

struct stream;

// Who ran something, and so whose addresses it used.
struct who {
    const struct stream *stream;
    int32_t stream_number, cpu, pid, tid, el; // UNKNOWN_ID when not known
    const char *comm;
    struct space *space;
    bool is_guest; // it ran in a virtual machine, whose addresses are not the recorded ones
};

// `pid` may be UNKNOWN_ID. Narrows `*valid`, if given, to the moments for which the answer holds.
struct who who_at(const struct stream *stream, int32_t cpu, int32_t pid, int32_t tid, int64_t moment,
                  struct window *valid);

struct mapping_cache {
    const struct mapping *recent[32];
};

struct place place_look_up(struct mapping_cache *cache, const struct who *who, uint64_t address,
                           struct window window);

static inline const struct mapping **mapping_cache_slot(struct mapping_cache *cache, uint64_t address) {
    return &cache->recent[(address >> 18) * 0x9e3779b97f4a7c15 >> 59];
}

// A window of one moment is exact: a mapping that came later does not count.
static inline struct place place_at(struct mapping_cache *cache, const struct who *who, uint64_t address,
                                    struct window window) {
    const struct mapping *mapping = *mapping_cache_slot(cache, address);
    if (mapping && !who->is_guest && mapping_covers(mapping, address) &&
        mapping_lives_through(mapping, window) &&
        (mapping->space == who->space || mapping->space->pid == UNKNOWN_ID))
        return (struct place){mapping, address, true};
    return place_look_up(cache, who, address, window);
}
