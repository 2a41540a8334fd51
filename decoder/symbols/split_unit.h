// What the files that implement split_dwarf.h share.
#pragma once

#include "decoder/symbols/leb128.h"
#include "decoder/symbols/split_dwarf.h"

// A section of a package, which holds the shares of all units.
struct packaged_section {
    Elf_Data *data; // what libdw reads, narrowed to the share of the open unit
    struct reader whole;
};

// How a package's index numbers the sections.
enum { PACKAGED_INFO = 1, PACKAGED_ABBREVIATIONS = 3, PACKAGED_STRING_OFFSETS = 6, PACKAGED_RANGE_LISTS = 8 };

// A binary's package, if it has one, and the split unit that is open.
struct split_dwarf {
    const char *package_found_at;
    struct elf_file package;
    struct reader package_index;
    struct packaged_section sections[PACKAGED_RANGE_LISTS + 1];

    uint64_t id;
    const char *own_file_found_at; // NULL for a unit from the package
    struct elf_file own_file;
    Dwarf *dwarf;
    Dwarf_Half version;
    uint8_t address_size, offset_size;
    uint64_t base_address;
    struct reader addresses, range_lists; // from the unit's base on
};

// Empty if the file has no such section, or has not read it.
static inline struct reader section_reader(struct elf_file *file, const char *name) {
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(file->elf, name, &header);
    const Elf_Data *data = section ? unpacked_section(file, section) : NULL;
    return data && data->d_buf ? reader_of(data->d_buf, data->d_size) : reader_of("", 0);
}
