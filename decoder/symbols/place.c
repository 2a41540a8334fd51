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

static struct location in_file(struct binary *binary, struct place place) {
    uint64_t offset = place_offset(place);
    if (binary->image.file) {
        const struct segment *segment =
            segment_with_offset(&binary->image.summary, offset - binary->image_offset);
        return segment ? (struct location){binary,
                                           offset - binary->image_offset - segment->offset + segment->address}
                       : (struct location){0};
    }
    if (binary->shift_from_start)
        offset -= place.mapping->region.offset;
    return (struct location){binary->has_shift ? binary : NULL, offset + binary->shift};
}

static struct location in_kernel(struct binary *binary, uint64_t address) {
    bool known = binary_load_symbols(binary) && (binary->symbols.symbols.count || binary->image.file);
    return known ? (struct location){binary, address - binary->kernel_slide} : (struct location){0};
}

struct location place_location(struct place place) {
    struct binary *binary = place.mapping ? place.mapping->region.file->binary : NULL;
    if (!binary || !(binary->located.done || binary_locate(binary)))
        return (struct location){0};
    switch (binary->file->kind) {
    case FILE_USER:
    case FILE_VDSO: return in_file(binary, place);
    case FILE_KERNEL: return in_kernel(binary, place.pc);
    case FILE_MODULE: return (struct location){binary, place_offset(place) + binary->shift};
    case FILE_BPF: return (struct location){binary, place_offset(place)};
    case FILE_JIT:
    case FILE_DUMP: return (struct location){binary->named_by, place.pc};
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
            return (struct location){binary, in_binary};
    }
    return (struct location){0};
}

struct location data_location(const struct processes *processes, struct space *user, uint64_t address,
                              int64_t moment) {
    struct space *space = address >= processes->kernel_start ? processes->spaces.items[0] : user;
    struct location above_code = beside_code(space_nearby_program(space, address, moment, -1), address);
    return above_code.binary ? above_code
                             : beside_code(space_nearby_program(space, address, moment, 1), address);
}
