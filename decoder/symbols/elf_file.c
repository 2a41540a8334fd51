#include "decoder/symbols/elf_file.h"

#include "decoder/base/reader.h"
#include "decoder/guard/library_guard.h"

#include <errno.h>
#include <unistd.h>

static void initialise_libelf(void) {
    elf_version(EV_CURRENT);
}

bool elf_file_open(struct elf_file *opened, const struct file *file) {
    static pthread_once_t initialised = PTHREAD_ONCE_INIT;
    pthread_once(&initialised, initialise_libelf);
    *opened = (struct elf_file){.descriptor = file_descriptor(file)};
    if (!library_may(LIBRARY_FIRST_USE_ON_THREAD))
        return false;
    elf_errno(); // has the loader allocate libelf's thread-local variable now, and not once memory is short
    errno = 0;
    if (opened->descriptor >= 0)
        opened->elf = elf_begin(opened->descriptor, ELF_C_READ, NULL);
    return elf_had_resources() && opened->elf && elf_kind(opened->elf) == ELF_K_ELF;
}

void elf_file_close(struct elf_file *opened) {
    elf_end(opened->elf);
    if (opened->descriptor >= 0)
        close(opened->descriptor);
    FOR_EACH (buffer, &opened->unpacked)
        free(*buffer);
    vector_free(&opened->unpacked);
    *opened = (struct elf_file){.descriptor = -1};
}

void elf_file_release_descriptor(struct elf_file *opened) {
    elf_cntl(opened->elf, ELF_C_FDDONE);
    if (opened->descriptor >= 0)
        close(opened->descriptor);
    opened->descriptor = -1;
}

bool elf_had_resources(void) {
    if (errno == ENOMEM)
        return fail_memory();
    return errno != EIO || fail("cannot read an ELF file: %s", strerror(errno));
}

Elf_Scn *elf_next_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header, const char **name) {
    size_t names;
    section = elf_nextscn(elf, section);
    if (!section || !gelf_getshdr(section, header) || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    *name = elf_strptr(elf, names, header->sh_name);
    *name = *name ? *name : "";
    return section;
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header) {
    const char *found;
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, header, &found));)
        if (strcmp(found, name) == 0 && header->sh_type != SHT_NOBITS)
            return section;
    return NULL;
}

bool elf_relocation(Elf_Data *table, int index, GElf_Rela *relocation) {
    GElf_Rel plain;
    if (!gelf_getrel(table, index, &plain))
        return gelf_getrela(table, index, relocation);
    *relocation = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
    return true;
}

bool build_id_from_notes(const void *notes, size_t size, struct build_id *id) {
    for (struct reader reader = reader_of(notes, size); reader.left > 0;) {
        uint64_t name_size = read_u32(&reader), id_size = read_u32(&reader);
        uint32_t type = read_u32(&reader);
        const uint8_t *name = read_bytes(&reader, (name_size + 3) & ~3ULL),
                      *bytes = read_bytes(&reader, id_size);
        if (name && bytes && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0) {
            *id = (struct build_id){.size = (uint8_t)MIN(id_size, MAX_BUILD_ID)};
            memcpy(id->bytes, bytes, id->size);
            return true;
        }
        read_bytes(&reader, -id_size & 3);
    }
    return false;
}

bool build_ids_match(const struct build_id *a, const struct build_id *b) {
    return a->size && b->size && memcmp(a->bytes, b->bytes, MAX_BUILD_ID) == 0;
}

static void read_note_segment(Elf *elf, const GElf_Phdr *header, struct build_id *id) {
    Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)header->p_offset, header->p_filesz, ELF_T_BYTE);
    if (notes)
        build_id_from_notes(notes->d_buf, notes->d_size, id);
}

static bool read_segments(Elf *elf, struct elf_summary *summary) {
    size_t count = 0;
    GElf_Phdr header;
    elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &header); i++) {
        if (header.p_type == PT_NOTE && !summary->build_id.size)
            read_note_segment(elf, &header, &summary->build_id);
        struct segment segment = {.address = header.p_vaddr,
                                  .offset = header.p_offset,
                                  .size = header.p_filesz,
                                  .memory_size = header.p_memsz,
                                  .executable = header.p_flags & PF_X};
        if (header.p_type == PT_LOAD && !vector_push(&summary->segments, segment))
            return false;
    }
    return true;
}

static struct segment segment_of_code_section(Elf_Scn *section, const GElf_Shdr *header, uint64_t address) {
    return (struct segment){.address = address,
                            .offset = header->sh_offset,
                            .size = header->sh_size,
                            .memory_size = header->sh_size,
                            .section = elf_ndxscn(section),
                            .executable = true};
}

// perf inject wrote its jitted-*.so files without program headers until 6.0.
static bool take_sections_as_segments(Elf *elf, struct elf_summary *summary) {
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, &header, &name));)
        if (header.sh_flags & SHF_EXECINSTR &&
            !vector_push(&summary->segments, segment_of_code_section(section, &header, header.sh_addr)))
            return false;
    return true;
}

// The kernel packs a module's code sections in file order, after resizing those for stubs. So the file tells
// where the sections from .text up to the next stubs lie relative to each other, and no more.
static bool lay_out_module(Elf *elf, struct elf_summary *summary) {
    GElf_Shdr header;
    const char *name;
    uint64_t address = 0;
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, &header, &name));) {
        if (!(header.sh_flags & SHF_EXECINSTR) || starts_with(name, ".init"))
            continue;
        bool is_for_stubs = strcmp(name, ".plt") == 0 || strcmp(name, ".text.ftrace_trampoline") == 0;
        if (!summary->segments.count && strcmp(name, ".text") != 0) {
            summary->has_code_before_text |= header.sh_size || is_for_stubs;
            continue;
        }
        if (is_for_stubs)
            break;
        address += -address & (MAX(header.sh_addralign, 1) - 1);
        if (!vector_push(&summary->segments, segment_of_code_section(section, &header, address)))
            return false;
        address += header.sh_size;
    }
    return true;
}

bool module_section_address(const struct elf_summary *summary, size_t section, uint64_t *address) {
    size_t index =
        PARTITION_POINT(i, 0, summary->segments.count, summary->segments.items[i].section < section);
    if (index == summary->segments.count || summary->segments.items[index].section != section)
        return false;
    *address = summary->segments.items[index].address;
    return true;
}

static void read_debug_link(const Elf_Data *data, struct elf_summary *summary) {
    struct reader reader = reader_of(data->d_buf, data->d_size);
    const char *name = read_c_string(&reader);
    read_bytes(&reader, -(strlen(name) + 1) & 3);
    summary->debug_link_crc = read_u32(&reader);
    strncat(summary->debug_link, path_base_name(name), sizeof summary->debug_link - 1);
}

static void read_sections(Elf *elf, struct elf_summary *summary) {
    GElf_Shdr header;
    const char *name;
    bool has_bytes = false, has_placeholder = false;
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, &header, &name));) {
        bool is_code = header.sh_flags & SHF_EXECINSTR && header.sh_size;
        has_placeholder |= is_code && header.sh_type == SHT_NOBITS;
        if (header.sh_type == SHT_NOBITS)
            continue;
        has_bytes |= is_code;
        summary->has_sections |= *name != 0;
        summary->has_go_table |= ends_with(name, ".gopclntab");
        if (strcmp(name, ".text") == 0)
            summary->text_address = header.sh_addr;
        summary->has_symbol_table |= header.sh_type == SHT_SYMTAB;
        summary->has_dwarf |= strcmp(name, ".debug_line") == 0 || strcmp(name, ".zdebug_line") == 0;
        bool is_link = strcmp(name, ".gnu_debuglink") == 0 && !*summary->debug_link;
        const Elf_Data *data = is_link || header.sh_type == SHT_NOTE ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf && is_link)
            read_debug_link(data, summary);
        else if (data && data->d_buf && !summary->build_id.size)
            build_id_from_notes(data->d_buf, data->d_size, &summary->build_id);
    }
    summary->has_code = has_bytes || !has_placeholder;
}

static bool find_segments(Elf *elf, const GElf_Ehdr *header, struct elf_summary *summary) {
    if (summary->relocatable)
        return lay_out_module(elf, summary);
    return header->e_phnum ? read_segments(elf, summary) : take_sections_as_segments(elf, summary);
}

static const char *summarise(Elf *elf, struct elf_summary *summary) {
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return "not an ELF file";
    if (header.e_ident[EI_DATA] != ELFDATA2LSB)
        return "big-endian";
    summary->machine = header.e_machine;
    summary->is_32_bit = header.e_ident[EI_CLASS] == ELFCLASS32;
    summary->relocatable = header.e_type == ET_REL;
    summary->is_position_independent = header.e_type == ET_DYN;
    read_sections(elf, summary);
    return find_segments(elf, &header, summary) && elf_had_resources() ? NULL : "unreadable";
}

const char *elf_summarise(const struct file *file, struct elf_summary *summary) {
    struct elf_file opened;
    const char *problem = elf_file_open(&opened, file) ? summarise(opened.elf, summary) : "not an ELF file";
    elf_file_close(&opened);
    return problem;
}

void elf_source_close(struct elf_source *source) {
    file_close(source->file);
    vector_free(&source->summary.segments);
    *source = (struct elf_source){0};
}
