// From a run-time address to what it is: ELF address, symbol, source line.
#pragma once

#include "decoder/process/processes.h"
#include "decoder/symbols/demangle.h"

// A run-time address, and the mapping that held it.
struct place {
    const struct mapping *mapping; // NULL when nothing was mapped there
    uint64_t pc;
    bool known; // false for a row that has no address at all
};

// An address in a binary's own terms. `binary` is NULL when the place has none.
struct location {
    struct binary *binary;
    uint64_t address;
};

static inline struct place place_in(const struct mapping *mapping, uint64_t pc) {
    return (struct place){.mapping = mapping, .pc = pc, .known = true};
}

static inline uint64_t place_offset(struct place place) {
    return place.pc - place.mapping->region.start + place.mapping->region.offset;
}

struct location find_location(struct place place);

static inline struct location place_location(struct place place) {
    if (!place.mapping)
        return (struct location){0};
    struct binary *binary = place.mapping->region.file->binary;
    if (!atomic_load_explicit(&binary->located.done, memory_order_acquire))
        return find_location(place);
    uint64_t into_text = place_offset(place) - binary->text.offset;
    if (into_text >= binary->text.size)
        return find_location(place);
    return (struct location){.binary = binary, .address = binary->text.address + into_text};
}

// For an address that holds data, which is often in no mapping of its file: .bss is anonymous memory.
struct location data_location(const struct processes *processes, struct space *user, uint64_t address,
                              int64_t moment);

static inline struct symbol *location_symbol(struct location location) {
    struct binary *binary = location.binary;
    if (!binary || !(binary->symbols_loaded.done || binary_load_symbols(binary)))
        return NULL;
    return symbol_table_find(&binary->symbols, location.address);
}

static inline const char *location_symbol_name(struct location location) {
    struct symbol *symbol = location_symbol(location);
    return symbol ? symbol_name(location.binary, symbol) : NULL;
}

const struct segment *segment_with_offset(const struct elf_summary *summary, uint64_t offset);
const struct segment *segment_with_address(const struct elf_summary *summary, uint64_t address);
