#include "decoder/symbols/place.h"

const struct segment *segment_with_offset(const struct elf_summary *summary, uint64_t offset) {
    FOR_EACH (segment, &summary->segments)
        if (offset - segment->offset < segment->size)
            return segment;
    return NULL;
}

const struct segment *segment_with_address(const struct elf_summary *summary, uint64_t address) {
    FOR_EACH (segment, &summary->segments)
        if (address - segment->address < segment->memory_size)
            return segment;
    return NULL;
}

static struct location location_in(struct binary *binary, uint64_t address) {
    return (struct location){.binary = binary, .address = address};
}

static struct location in_file(struct binary *binary, struct place place) {
    uint64_t offset = place_offset(place);
    if (binary->image.file) {
        offset -= binary->image_offset;
        const struct segment *segment = segment_with_offset(&binary->image.summary, offset);
        return segment ? location_in(binary, offset - segment->offset + segment->address)
                       : (struct location){0};
    }
    if (!binary->placement.is_known)
        return (struct location){0};
    if (binary->placement.counts_from_mapping)
        offset -= place.mapping->region.offset;
    return location_in(binary, offset + binary->placement.shift);
}

static struct location in_kernel(struct binary *binary, uint64_t address) {
    bool is_known = binary_load_symbols(binary) && (binary->symbols.symbols.count || binary->image.file);
    return is_known ? location_in(binary, address - binary->kernel_slide) : (struct location){0};
}

static struct location in_dump(struct binary *dump, uint64_t address) {
    struct location named =
        dump->named_by != dump ? in_kernel(dump->named_by, address) : (struct location){0};
    return named.binary ? named : location_in(dump, address);
}

struct location find_location(struct place place) {
    struct binary *binary = place.mapping->region.file->binary;
    if (!binary_locate(binary))
        return (struct location){0};
    switch (binary->file->kind) {
    case FILE_USER:
    case FILE_VDSO: return in_file(binary, place);
    case FILE_KERNEL: return in_kernel(binary, place.pc);
    case FILE_MODULE: return location_in(binary, place_offset(place) + binary->placement.shift);
    case FILE_BPF: return location_in(binary, place_offset(place));
    case FILE_JIT: return location_in(binary, place.pc);
    case FILE_DUMP: return in_dump(binary, place.pc);
    default: return (struct location){0};
    }
}

// A program's data keeps its distance from the program's code.
static struct location beside_code(const struct region *code, uint64_t address) {
    struct binary *binary = code ? code->file->binary : NULL;
    if (!binary || !binary_locate(binary))
        return (struct location){0};
    if (binary->file->kind == FILE_KERNEL)
        return in_kernel(binary, address);
    uint64_t first = code->offset - binary->image_offset, size = code->end - code->start;
    FOR_EACH (segment, &binary->image.summary.segments) {
        bool is_mapped = segment->offset < first + size && first < segment->offset + segment->size;
        uint64_t in_binary = address - code->start + first - segment->offset + segment->address;
        if (segment->executable && is_mapped && segment_with_address(&binary->image.summary, in_binary))
            return location_in(binary, in_binary);
    }
    return (struct location){0};
}

static struct location data_in_space(struct space *space, uint64_t address, int64_t moment) {
    struct location above_code = beside_code(space_nearby_program(space, address, moment, -1), address);
    return above_code.binary ? above_code
                             : beside_code(space_nearby_program(space, address, moment, 1), address);
}

struct location data_location(const struct processes *processes, struct space *user, uint64_t address,
                              int64_t moment) {
    struct location found = {0};
    if (address >= processes->kernel_start)
        found = data_in_space(processes->spaces.items[0], address, moment);
    return found.binary ? found : data_in_space(user, address, moment);
}
