// Symbols from ELF symbol tables.
#include "decoder/base/cancellation.h"
#include "decoder/symbols/loaders.h"
#include "decoder/symbols/unpack.h"

struct table_reader {
    struct binary *binary;
    Elf *elf;
    size_t names;
    enum symbol_origin origin;
};

static bool is_mapping_symbol(const char *name) {
    return name[0] == '$' && name[1] && strchr("adtx", name[1]) && (!name[2] || name[2] == '.');
}

static bool classify(const GElf_Sym *entry, const GElf_Shdr *section, struct symbol *symbol) {
    int type = GELF_ST_TYPE(entry->st_info), binding = GELF_ST_BIND(entry->st_info);
    symbol->binding = binding == STB_WEAK    ? BINDING_WEAK
                      : binding == STB_LOCAL ? BINDING_LOCAL
                                             : BINDING_GLOBAL;
    symbol->type = type == STT_OBJECT ? SYMBOL_OBJECT : type == STT_NOTYPE ? SYMBOL_LABEL : SYMBOL_FUNCTION;
    if (type == STT_NOTYPE) // in data these are markers such as __bss_start
        return (section->sh_flags & SHF_EXECINSTR || entry->st_size) &&
               !starts_with(symbol->mangled_name, ".L");
    return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
}

static bool add_entry(struct table_reader *reader, const GElf_Sym *entry) {
    struct binary *binary = reader->binary;
    const struct elf_summary *image = &binary->image.summary;
    struct symbol symbol = {
        .address = entry->st_value, .size = entry->st_size, .origin = (uint8_t)reader->origin};
    symbol.mangled_name = elf_strptr(reader->elf, reader->names, entry->st_name);
    GElf_Shdr section;
    if (!symbol.mangled_name || entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(reader->elf, entry->st_shndx), &section) || !(section.sh_flags & SHF_ALLOC))
        return true;
    if (image->relocatable) {
        if (!module_section_address(image, entry->st_shndx, &section.sh_addr))
            return true;
        symbol.address += section.sh_addr;
    }
    if (is_mapping_symbol(symbol.mangled_name))
        return image->machine != EM_ARM || symbol.mangled_name[1] == 'd' ||
               vector_push(&binary->symbols.modes,
                           (struct mode_change){symbol.address, symbol.mangled_name[1] == 't'});
    bool is_anchor =
        binary->file->kind == FILE_KERNEL && strcmp(symbol.mangled_name, binary->file->anchor_symbol) == 0;
    if (!classify(entry, &section, &symbol) && !is_anchor)
        return true;
    symbol.is_thumb = image->machine == EM_ARM && symbol.type == SYMBOL_FUNCTION && symbol.address & 1;
    symbol.address -= symbol.is_thumb;
    symbol.end = symbol.type == SYMBOL_OBJECT ? symbol.address : section.sh_addr + section.sh_size;
    return symbol_table_add(&binary->symbols, symbol, strcspn(symbol.mangled_name, "@"));
}

static bool read_tables(struct binary *binary, Elf *elf, enum symbol_origin origin) {
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, &header, &name));) {
        if (header.sh_type != (origin == ORIGIN_DYNSYM ? SHT_DYNSYM : SHT_SYMTAB))
            continue;
        struct table_reader reader = {binary, elf, header.sh_link, origin};
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym entry;
        for (int i = 0; data && gelf_getsym(data, i, &entry); i++)
            if (!add_entry(&reader, &entry) || (i % 1024 == 0 && !keep_going()))
                return false;
        break;
    }
    return elf_had_resources();
}

static bool read_other_file(struct binary *binary, const struct file *file, enum symbol_origin origin) {
    struct elf_file opened;
    if (elf_file_open(&opened, file))
        read_tables(binary, opened.elf, origin);
    elf_file_close(&opened);
    return !failed();
}

static bool read_mini_debug_info(struct binary *binary, Elf *elf) {
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(elf, ".gnu_debugdata", &header);
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    struct file *inner = elf_had_resources() && data ? unpack_xz(data->d_buf, data->d_size) : NULL;
    if (inner)
        read_other_file(binary, inner, ORIGIN_MINI_DEBUG_INFO);
    file_close(inner);
    return !failed();
}

static bool read_best_tables(struct binary *binary, Elf *elf) {
    if (binary->image.summary.has_symbol_table)
        return read_tables(binary, elf, ORIGIN_SYMTAB);
    if (binary->debug.summary.has_symbol_table)
        return read_other_file(binary, binary->debug.file, ORIGIN_DEBUG_FILE);
    return read_tables(binary, elf, ORIGIN_DYNSYM) && read_mini_debug_info(binary, elf);
}

bool load_elf_symbols(struct binary *binary) {
    struct elf_file opened;
    if (elf_file_open(&opened, binary->image.file) && read_best_tables(binary, opened.elf) &&
        !binary->image.summary.relocatable)
        load_plt_symbols(binary, opened.elf);
    elf_file_close(&opened);
    return !failed();
}
