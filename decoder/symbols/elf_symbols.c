// Symbols from ELF symbol tables.
#include "decoder/base/cancellation.h"
#include "decoder/symbols/go_table.h"
#include "decoder/symbols/loaders.h"
#include "decoder/symbols/unpack.h"

// What symbols need to know of their section.
struct section_span {
    bool is_loaded, is_code;
    uint64_t symbol_base; // what its symbols' values count from
    uint64_t end;
};

// The state of reading one symbol table.
struct table_reader {
    const struct binary *binary;
    struct symbol_table *table;
    enum symbol_origin origin;
    VECTOR(struct section_span) sections;
    char *names; // the string table, in the symbol table's arena
    size_t names_size;
};

static bool is_mapping_symbol(const char *name) {
    return name[0] == '$' && name[1] && strchr("adtx", name[1]) && (!name[2] || name[2] == '.');
}

static bool add_mapping_symbol(struct table_reader *reader, const struct symbol *symbol) {
    char mode = symbol->mangled_name[1];
    if (reader->binary->image.summary.machine != EM_ARM)
        return true;
    return vector_push(
        &reader->table->modes,
        (struct mode_change){.address = symbol->address, .is_thumb = mode == 't', .is_data = mode == 'd'});
}

static enum symbol_binding binding_of(const GElf_Sym *entry) {
    switch (GELF_ST_BIND(entry->st_info)) {
    case STB_WEAK: return BINDING_WEAK;
    case STB_LOCAL: return BINDING_LOCAL;
    default: return BINDING_GLOBAL;
    }
}

// False for a symbol that names nothing, such as the marker __bss_start.
static bool classify(const GElf_Sym *entry, const struct section_span *section, struct symbol *symbol) {
    switch (GELF_ST_TYPE(entry->st_info)) {
    case STT_FUNC:
    case STT_GNU_IFUNC: symbol->type = SYMBOL_FUNCTION; return true;
    case STT_OBJECT: symbol->type = SYMBOL_OBJECT; return true;
    case STT_NOTYPE:
        symbol->type = SYMBOL_LABEL;
        return (section->is_code || entry->st_size) && !starts_with(symbol->mangled_name, ".L");
    default: return false;
    }
}

static bool add_entry(struct table_reader *reader, const GElf_Sym *entry) {
    const struct mapped_file *file = reader->binary->file;
    if (entry->st_name >= reader->names_size)
        return true;
    const char *name = reader->names + entry->st_name;
    if (GELF_ST_TYPE(entry->st_info) == STT_FILE)
        return vector_push(&reader->table->sources,
                           (struct symbol_source){.first_order = (uint32_t)reader->table->symbols.count,
                                                  .name = path_base_name(name)});
    if (entry->st_shndx >= MIN(reader->sections.count, SHN_LORESERVE) ||
        !reader->sections.items[entry->st_shndx].is_loaded)
        return true;
    const struct section_span *section = &reader->sections.items[entry->st_shndx];
    struct symbol symbol = {.address = section->symbol_base + entry->st_value,
                            .size = entry->st_size,
                            .mangled_name = name,
                            .binding = (uint8_t)binding_of(entry),
                            .origin = (uint8_t)reader->origin};
    // Names are scattered in memory, so a function's is not looked at before it is needed.
    if (GELF_ST_TYPE(entry->st_info) == STT_NOTYPE && is_mapping_symbol(name))
        return add_mapping_symbol(reader, &symbol);
    bool is_anchor = file->kind == FILE_KERNEL && strcmp(name, file->anchor_symbol) == 0;
    if (!classify(entry, section, &symbol) && !is_anchor)
        return true;
    symbol.is_thumb = reader->binary->image.summary.machine == EM_ARM && symbol.type == SYMBOL_FUNCTION &&
                      symbol.address & 1;
    symbol.address -= symbol.is_thumb;
    symbol.end = symbol.type == SYMBOL_OBJECT ? symbol.address : section->end;
    return !entry->st_name || symbol_table_add_kept(reader->table, symbol);
}

static bool list_sections(struct table_reader *reader, Elf *elf) {
    const struct elf_summary *image = &reader->binary->image.summary;
    GElf_Shdr header;
    for (size_t number = 0; gelf_getshdr(elf_getscn(elf, number), &header); number++) {
        struct section_span span = {.is_loaded = header.sh_flags & SHF_ALLOC,
                                    .is_code = header.sh_flags & SHF_EXECINSTR};
        if (image->relocatable && !module_section_address(image, number, &span.symbol_base))
            span.is_loaded = false;
        span.end = (image->relocatable ? span.symbol_base : header.sh_addr) + header.sh_size;
        if (!vector_push(&reader->sections, span))
            return false;
    }
    return true;
}

// One copy of the string table serves all its symbols. Their versions, after an '@', are cut off.
static bool read_names(struct table_reader *reader, Elf *elf, const struct file *file, size_t section) {
    GElf_Shdr header;
    if (!gelf_getshdr(elf_getscn(elf, section), &header) || header.sh_type != SHT_STRTAB ||
        header.sh_offset > file->size || header.sh_size > file->size - header.sh_offset)
        return true;
    reader->names = arena_allocate(&reader->table->names, header.sh_size + 1);
    if (!reader->names || !file_read(file, header.sh_offset, reader->names, header.sh_size))
        return false;
    reader->names_size = header.sh_size;
    char *end = reader->names + reader->names_size;
    for (char *at = reader->names; (at = memchr(at, '@', (size_t)(end - at)));)
        *at = 0;
    return true;
}

static bool read_entries(struct table_reader *reader, Elf_Data *entries) {
    if (!entries || !vector_reserve(&reader->table->symbols, entries->d_size / sizeof(Elf64_Sym)))
        return !failed();
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(entries, i, &entry); i++)
        if (!add_entry(reader, &entry) || (i % 1024 == 0 && !keep_going()))
            return false;
    return true;
}

static bool read_table(struct table_reader reader, Elf *elf, const struct file *file) {
    uint32_t type = reader.origin == ORIGIN_DYNSYM ? SHT_DYNSYM : SHT_SYMTAB;
    GElf_Shdr header;
    const char *name;
    Elf_Scn *section = elf_next_section(elf, NULL, &header, &name);
    while (section && header.sh_type != type)
        section = elf_next_section(elf, section, &header, &name);
    if (section && list_sections(&reader, elf) && read_names(&reader, elf, file, header.sh_link))
        read_entries(&reader, elf_getdata(section, NULL));
    vector_free(&reader.sections);
    return !failed() && elf_had_resources();
}

static bool read_other_file(struct table_reader reader, const struct file *file, enum symbol_origin origin) {
    struct elf_file opened;
    reader.origin = origin;
    if (elf_file_open(&opened, file))
        read_table(reader, opened.elf, file);
    elf_file_close(&opened);
    return !failed();
}

static bool read_mini_debug_info(struct table_reader reader, Elf *elf) {
    struct file *inner = unpack_mini_debug_info(elf);
    if (inner)
        read_other_file(reader, inner, ORIGIN_MINI_DEBUG_INFO);
    file_close(inner);
    return !failed();
}

static bool read_best_tables(struct table_reader reader, const struct elf_source *debug, Elf *elf) {
    const struct elf_source *image = &reader.binary->image;
    reader.origin = image->summary.has_symbol_table ? ORIGIN_SYMTAB : ORIGIN_DYNSYM;
    if (image->summary.has_symbol_table)
        return read_table(reader, elf, image->file);
    if (debug && debug->summary.has_symbol_table)
        return read_other_file(reader, debug->file, ORIGIN_DEBUG_FILE);
    if (image->summary.has_go_table && !load_go_symbols(elf, &image->summary, reader.table))
        return false;
    return read_table(reader, elf, image->file) && read_mini_debug_info(reader, elf);
}

bool load_elf_symbols(const struct binary *binary, const struct elf_source *debug,
                      struct symbol_table *table) {
    struct table_reader reader = {.binary = binary, .table = table};
    struct elf_file opened;
    bool is_read = elf_file_open(&opened, binary->image.file) && read_best_tables(reader, debug, opened.elf);
    if (is_read && !binary->image.summary.relocatable)
        load_plt_symbols(opened.elf, binary->image.summary.machine, table);
    elf_file_close(&opened);
    return !failed();
}
