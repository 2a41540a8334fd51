// Opens a binary's DWARF and lists its compilation units.
#include "decoder/base/cancellation.h"
#include "decoder/symbols/line_index.h"
#include "decoder/symbols/search.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

bool is_linked_code(const struct line_index *index, uint64_t address) {
    const struct elf_summary *image = &index->binary->image.summary;
    const struct segment *segment = segment_with_address(image, address);
    // A segment that starts with the file starts with the ELF header.
    return segment &&
           (image->relocatable || segment->offset > 0 || address >= segment->address + sizeof(Elf32_Ehdr));
}

bool add_code_range(const struct line_index *index, struct interval range, interval_vector *ranges) {
    if (!is_linked_code(index, range.start))
        return true;
    if (index->binary->image.summary.machine == EM_ARM)
        range.start &= ~(uint64_t)1; // the Thumb bit
    return vector_push(ranges, range);
}

bool add_die_ranges(const struct line_index *index, Dwarf_Die *die, uint32_t value, interval_vector *ranges) {
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (!add_code_range(index, (struct interval){.start = start, .end = end, .value = value}, ranges))
            return false;
    return true;
}

// How many bytes a relocation sets to a symbol's address; 0 for the other types.
static size_t absolute_size(uint16_t machine, uint64_t type) {
    if ((machine == EM_AARCH64 && type == R_AARCH64_ABS64) || (machine == EM_X86_64 && type == R_X86_64_64))
        return 8;
    if ((machine == EM_AARCH64 && type == R_AARCH64_ABS32) || (machine == EM_X86_64 && type == R_X86_64_32))
        return 4;
    return machine == EM_ARM && type == R_ARM_ABS32 ? 4 : 0;
}

static void relocate(const struct binary *binary, Elf *elf, Elf_Data *target, Elf_Data *symbols,
                     const GElf_Rela *relocation) {
    size_t size = absolute_size(binary->image.summary.machine, GELF_R_TYPE(relocation->r_info));
    GElf_Sym symbol;
    GElf_Shdr section;
    if (!gelf_getsym(symbols, (int)GELF_R_SYM(relocation->r_info), &symbol) || target->d_size < size ||
        relocation->r_offset > target->d_size - size ||
        !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section))
        return;
    char *field = (char *)target->d_buf + relocation->r_offset;
    uint64_t value = 0, base = 0;
    memcpy(&value, field, size); // 32-bit Arm keeps the addend here
    value += symbol.st_value + (uint64_t)relocation->r_addend;
    bool is_placed = !(section.sh_flags & SHF_ALLOC) ||
                     module_section_address(&binary->image.summary, symbol.st_shndx, &base);
    value = is_placed ? base + value : NO_CODE_ADDRESS;
    memcpy(field, &value, size);
}

// A module's DWARF is not linked yet. This changes only libelf's copy of the sections.
static void relocate_module(const struct binary *binary, struct elf_file *file) {
    Elf *elf = file->elf;
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, &header, &name));) {
        Elf_Scn *relocated = elf_getscn(elf, header.sh_info);
        if (!(starts_with(name, ".rela.debug_") || starts_with(name, ".rel.debug_")) || !relocated)
            continue;
        Elf_Data *relocations = elf_getdata(section, NULL), *target = unpacked_section(file, relocated);
        Elf_Data *symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
        GElf_Rela relocation;
        for (int i = 0; target && target->d_buf && symbols && elf_relocation(relocations, i, &relocation);
             i++)
            relocate(binary, elf, target, symbols, &relocation);
    }
}

static Dwarf *begin(const struct binary *binary, struct elf_file *opened, const struct file *file) {
    if (!elf_file_open(opened, file))
        return NULL;
    if (binary->image.summary.relocatable)
        relocate_module(binary, opened);
    return begin_dwarf(opened, NULL);
}

// The dwz file that a search is for.
struct supplement {
    struct line_index *index;
    struct build_id id;
};

static const char *accept_supplement(struct search *search, struct file *file, const char *path) {
    (void)path;
    struct supplement *wanted = search->result;
    struct elf_summary summary = {0};
    const char *problem = elf_summarise(file, &summary);
    vector_free(&summary.segments);
    if (problem || !build_ids_match(&summary.build_id, &wanted->id))
        return problem ? problem : "another build id";
    wanted->index->supplement = begin(search->binary, &wanted->index->supplement_file, file);
    file_close(file);
    return NULL;
}

// dwz moves what several debug files share into one more. Without it, libdw would open the path itself.
static bool attach_supplement(struct line_index *index, const char *found_at) {
    const char *name;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(index->dwarf, &name, &id);
    if (size <= 0)
        return size == 0;
    struct supplement wanted = {.index = index, .id = {.size = (uint8_t)MIN(size, MAX_BUILD_ID)}};
    memcpy(wanted.id.bytes, id, wanted.id.size);
    struct search search = {.binary = index->binary, .accept = accept_supplement, .result = &wanted};
    search_bundle(&search, BUNDLED_SUPPLEMENT);
    search_symfs(&search, name);
    search_format(&search, "", "%.*s%s", name[0] == '/' ? 0 : (int)(path_base_name(found_at) - found_at),
                  found_at, name);
    search_debuginfod(&search, &wanted.id, true);
    index->supplement_found_at = search.found_at;
    if (index->supplement)
        dwarf_setalt(index->dwarf, index->supplement);
    else
        binary_reject(index->binary, found_at, "its DWARF needs a dwz file that was not found");
    return index->supplement != NULL;
}

// perf inject --jit writes a unit that has lines but gives no addresses. They are then those of all the code.
static bool cover_code_with_only_unit(struct line_index *index) {
    if (index->units.count != 1 || index->pending_ranges.count)
        return true;
    FOR_EACH (segment, &index->binary->image.summary.segments) {
        struct interval range = {.start = segment->address, .end = segment->address + segment->size};
        if (segment->executable && !vector_push(&index->pending_ranges, range))
            return false;
    }
    return true;
}

static bool add_unit(struct line_index *index, Dwarf_Off offset) {
    struct unit unit = {0};
    if (!keep_going() || !libdw_has_room())
        return false;
    if (!dwarf_offdie(index->dwarf, offset, &unit.die))
        return true;
    return add_die_ranges(index, &unit.die, (uint32_t)index->units.count, &index->pending_ranges) &&
           vector_push(&index->units, unit);
}

static bool list_units(void *context) {
    struct line_index *index = context;
    GElf_Shdr header;
    Elf_Scn *lines = elf_find_section(index->file.elf, ".debug_line", &header);
    index->line_section =
        elf_getdata(lines ? lines : elf_find_section(index->file.elf, ".zdebug_line", &header), NULL);
    Dwarf_Off next;
    size_t header_size;
    for (Dwarf_Off at = 0; dwarf_nextcu(index->dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0;
         at = next)
        if (!add_unit(index, at + header_size))
            return false;
    return cover_code_with_only_unit(index) && intervals_build(&index->unit_ranges, &index->pending_ranges);
}

bool line_index_open(struct line_index *index) {
    const struct binary *binary = index->binary;
    const struct elf_source *source = binary->image.summary.has_dwarf ? &binary->image : &binary->debug;
    if (!source->summary.has_dwarf)
        return !binary->image.summary.has_go_table || list_go_units(index);
    if (binary->file->kind == FILE_MODULE && !binary->placement.is_known)
        return true;
    index->found_at = source->file->path ? source->file->path : source->found_at;
    index->dwarf = begin(binary, &index->file, source->file);
    if (index->dwarf && attach_supplement(index, index->found_at))
        with_libdw(list_units, index);
    return !failed();
}
