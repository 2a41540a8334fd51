#include "decoder/symbols/identity.h"

#include "decoder/symbols/embedded.h"
#include "decoder/symbols/loaders.h"

#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool runs_on(uint16_t elf_machine, enum machine machine) {
    switch (machine) {
    case MACHINE_ARM64: return elf_machine == EM_AARCH64 || elf_machine == EM_ARM;
    case MACHINE_ARM: return elf_machine == EM_ARM;
    case MACHINE_X86_64: return elf_machine == EM_X86_64 || elf_machine == EM_386;
    case MACHINE_X86: return elf_machine == EM_386;
    default: return true;
    }
}

const char *check_build(struct search *search, const struct elf_summary *summary, const struct build_id *id) {
    const struct recording *recording = search->binary->file->recording;
    char found[BUILD_ID_TEXT_SIZE];
    build_id_format(&summary->build_id, found);
    if (!runs_on(summary->machine, recording->machine))
        snprintf(search->reason, sizeof search->reason, "built for another machine (ELF machine %u), not %s",
                 summary->machine, machine_name(recording->machine));
    else if (id->size && !build_ids_match(&summary->build_id, id))
        snprintf(search->reason, sizeof search->reason, "another build id (%s)", *found ? found : "none");
    else
        return NULL;
    return search->reason;
}

static uint64_t round_up(uint64_t value, uint64_t page_size) {
    return (value + page_size - 1) & -page_size;
}

// A mapping ends with the last page of a segment. Loaders also reserve the room for all segments by mapping
// the first at that whole length.
static bool can_end_at(const struct elf_summary *summary, uint64_t end_offset, uint64_t page_size) {
    FOR_EACH (segment, &summary->segments)
        if (round_up(segment->offset + segment->size, page_size) == end_offset)
            return true;
    const struct segment *first = summary->segments.items, *last = vector_last(&summary->segments);
    return round_up(first->offset + (last->address + last->memory_size - first->address), page_size) ==
           end_offset;
}

static bool fits_mappings(const struct elf_summary *summary, struct mapped_extent extent) {
    static const uint64_t page_sizes[] = {4 * KIB, 16 * KIB, 64 * KIB, 1}; // perf inject --jit does not round
    bool has_code_there = false;
    FOR_EACH (segment, &summary->segments)
        has_code_there |= segment->executable && segment->offset < extent.end_offset &&
                          segment->offset + segment->size > extent.first_offset;
    for (size_t i = 0; has_code_there && i < COUNT_OF(page_sizes); i++)
        if (can_end_at(summary, extent.end_offset, page_sizes[i]))
            return true;
    return false;
}

// File systems give a deleted file's inode to the next one, but with a new generation.
static bool is_recorded_inode(const struct mapped_file *recorded, const struct file *file) {
    if (file->identity.st_ino != recorded->distinction.inode)
        return false;
    int descriptor = recorded->inode_generation ? file_descriptor(file) : -1;
    if (descriptor < 0)
        return true;
    long generation = 0;
    bool is_known = ioctl(descriptor, FS_IOC_GETVERSION, &generation) == 0;
    close(descriptor);
    return !is_known || (uint32_t)generation == (uint32_t)recorded->inode_generation;
}

static bool is_newer_than(const struct file *file, const struct recording *recording) {
    const struct file *data = recording->files.count ? recording->files.items[0] : NULL;
    if (!data || !data->path)
        return false;
    struct timespec written = file->identity.st_mtim, recorded = data->identity.st_mtim;
    return written.tv_sec != recorded.tv_sec ? written.tv_sec > recorded.tv_sec
                                             : written.tv_nsec > recorded.tv_nsec;
}

static const char *check_history(const struct search *search, const char *path) {
    const struct mapped_file *recorded = search->binary->file;
    const struct file *file = search->binary->image.file;
    bool is_original = search->place == PLACE_RECORDED_PATH && recorded->distinction.inode && file->path;
    if (ends_with(recorded->exact_path, " (deleted)") && !ends_with(path, " (deleted)"))
        return "the file that ran was deleted, and no build id shows this one to be the same";
    if (recorded->has_namesake && !is_recorded_inode(recorded, file))
        return "several files ran from this path, and no build id tells which this is";
    if (is_original && !is_recorded_inode(recorded, file))
        return "another file (inode) than the one that ran";
    if (is_original && is_newer_than(file, recorded->recording))
        return "changed after the recording";
    return NULL;
}

// Each function that the recording names must start where one of the file does, if the file has one there.
static bool agrees_with_recorded_symbols(const struct binary *binary) {
    struct symbol_table recorded = {0}, own = {0};
    bool agrees = embedded_load_symbols(binary->file, &recorded);
    if (recorded.symbols.count)
        agrees = load_elf_symbols(binary, NULL, &own) && symbol_table_finish(&own);
    FOR_EACH (symbol, &recorded.symbols) {
        const struct symbol *found = agrees ? symbol_table_find(&own, symbol->address) : NULL;
        if (found && found->type == SYMBOL_FUNCTION && found->size && symbol->size)
            agrees = found->address == symbol->address && found->size == symbol->size;
    }
    symbol_table_free(&recorded);
    symbol_table_free(&own);
    return agrees;
}

const char *check_without_build_id(struct search *search, const char *path) {
    const struct binary *binary = search->binary;
    const struct mapped_file *recorded = binary->file;
    if (search->place == PLACE_GIVEN)
        return NULL;
    if (binary->image.summary.is_32_bit && recorded->extent.end_address > (uint64_t)1 << 32)
        return "a 32-bit file, but the code ran at a 64-bit address";
    if (recorded->kind != FILE_USER)
        return NULL;
    const char *problem = check_history(search, path);
    if (problem)
        return problem;
    bool is_whole_file = binary->image.file->path != NULL;
    if (is_whole_file && recorded->extent.end_address &&
        !fits_mappings(&binary->image.summary, recorded->extent))
        return "its segments do not fit the recorded mapping";
    return agrees_with_recorded_symbols(binary) ? NULL : "its symbols are not those in the recording";
}
