// Opens a binary's DWARF and lists its compilation units.
#include "decoder/base/cancellation.h"
#include "decoder/guard/library_guard.h"
#include "decoder/symbols/line_index.h"
#include "decoder/symbols/search.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <setjmp.h>
#include <unistd.h>

static _Thread_local jmp_buf *out_of_memory;

__attribute__((noreturn)) static void leave_libdw(void) {
    longjmp(*out_of_memory, 1);
}

bool with_dwarf(struct line_index *index, bool (*work)(struct line_index *index, struct unit *unit),
                struct unit *unit) {
    if (!library_may(LIBDW_READ_ENTRIES))
        return false;
    dwarf_errno(); // as for libelf, in elf_file_open
    jmp_buf here;
    out_of_memory = &here;
    errno = 0;
    bool ok = false;
    if (setjmp(here) == 0)
        ok = work(index, unit) && (dwarf_errno() == 0 || elf_had_resources());
    else
        ok = fail_memory();
    out_of_memory = NULL;
    return ok;
}

bool is_linked_code(const struct line_index *index, uint64_t address) {
    const struct elf_summary *image = &index->binary->image.summary;
    const struct segment *segment = segment_with_address(image, address);
    // A segment that starts with the file starts with the ELF header.
    return segment &&
           (image->relocatable || segment->offset > 0 || address >= segment->address + sizeof(Elf32_Ehdr));
}

bool add_die_ranges(const struct line_index *index, Dwarf_Die *die, uint32_t value, interval_vector *ranges) {
    uint64_t thumb_bit = index->binary->image.summary.machine == EM_ARM;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (is_linked_code(index, start) &&
            !vector_push(ranges, (struct interval){start & ~thumb_bit, end, value}))
            return false;
    return true;
}

// How many bytes a relocation sets to a symbol's address; 0 for the other types.
static size_t absolute_size(uint16_t machine, uint64_t type) {
    switch (machine) {
    case EM_AARCH64: return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
    case EM_X86_64: return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
    case EM_ARM: return type == R_ARM_ABS32 ? 4 : 0;
    default: return 0;
    }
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
static void relocate_module(const struct binary *binary, Elf *elf) {
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, &header, &name));) {
        Elf_Scn *relocated = elf_getscn(elf, header.sh_info);
        if (!(starts_with(name, ".rela.debug_") || starts_with(name, ".rel.debug_")) || !relocated)
            continue;
        elf_compress(relocated, 0, 0);
        Elf_Data *relocations = elf_getdata(section, NULL), *target = elf_getdata(relocated, NULL);
        Elf_Data *symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
        GElf_Rela relocation;
        for (int i = 0; target && target->d_buf && symbols && elf_relocation(relocations, i, &relocation);
             i++)
            relocate(binary, elf, target, symbols, &relocation);
    }
}

// libdw reads the sections at once; letting go of the descriptor also keeps it from opening paths of its own.
static Dwarf *begin(const struct binary *binary, struct elf_file *opened, const struct file *file) {
    if (!elf_file_open(opened, file))
        return NULL;
    if (binary->image.summary.relocatable)
        relocate_module(binary, opened->elf);
    Dwarf *dwarf = library_may(LIBDW_READ_ENTRIES) ? dwarf_begin_elf(opened->elf, DWARF_C_READ, NULL) : NULL;
    if (dwarf)
        dwarf_new_oom_handler(dwarf, leave_libdw);
    elf_cntl(opened->elf, ELF_C_FDDONE);
    close(opened->descriptor);
    opened->descriptor = -1;
    return elf_had_resources() ? dwarf : (dwarf_end(dwarf), NULL);
}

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
    struct supplement wanted = {index, {.size = (uint8_t)MIN(size, MAX_BUILD_ID)}};
    memcpy(wanted.id.bytes, id, wanted.id.size);
    struct search search = {.binary = index->binary, .accept = accept_supplement, .result = &wanted};
    search_symfs(&search, name);
    search_format(&search, "", "%.*s%s", name[0] == '/' ? 0 : (int)(path_base_name(found_at) - found_at),
                  found_at, name);
    search_debuginfod(&search, &wanted.id, true);
    if (index->supplement)
        dwarf_setalt(index->dwarf, index->supplement);
    else
        binary_reject(index->binary, found_at, "its DWARF needs a dwz file that was not found");
    return index->supplement != NULL;
}

static bool list_units(struct line_index *index, struct unit *unused) {
    (void)unused;
    GElf_Shdr header;
    Elf_Scn *lines = elf_find_section(index->file.elf, ".debug_line", &header);
    index->line_section =
        elf_getdata(lines ? lines : elf_find_section(index->file.elf, ".zdebug_line", &header), NULL);
    Dwarf_Off next;
    size_t header_size;
    for (Dwarf_Off at = 0; dwarf_nextcu(index->dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0;
         at = next) {
        struct unit unit = {0};
        if (!library_may(LIBDW_READ_ENTRIES))
            return false;
        if (dwarf_offdie(index->dwarf, at + header_size, &unit.die) &&
            !(keep_going() &&
              add_die_ranges(index, &unit.die, (uint32_t)index->units.count, &index->pending_ranges) &&
              vector_push(&index->units, unit)))
            return false;
    }
    return intervals_build(&index->unit_ranges, &index->pending_ranges);
}

bool line_index_open(struct line_index *index) {
    const struct binary *binary = index->binary;
    const struct elf_source *source = binary->image.summary.has_dwarf ? &binary->image : &binary->debug;
    if (!source->summary.has_dwarf || (binary->file->kind == FILE_MODULE && !binary->has_shift))
        return true;
    index->dwarf = begin(binary, &index->file, source->file);
    if (index->dwarf && attach_supplement(index, source->file->path ? source->file->path : source->found_at))
        with_dwarf(index, list_units, NULL);
    return !failed();
}
