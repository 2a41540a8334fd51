// Finds and opens split units.
#include "decoder/symbols/search.h"
#include "decoder/symbols/split_unit.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>

static void close_unit(struct split_dwarf *split) {
    dwarf_end(split->dwarf);
    split->dwarf = NULL;
    split->own_file_found_at = NULL;
    elf_file_close(&split->own_file);
}

void split_dwarf_free(struct split_dwarf *split) {
    if (!split)
        return;
    close_unit(split);
    elf_file_close(&split->package);
    free(split);
}

// Type units may come before the one with the code.
static bool begin_unit(struct split_dwarf *split, struct elf_file *file, Dwarf_Die *root) {
    split->dwarf = begin_dwarf(file, NULL);
    Dwarf_CU *unit = NULL;
    while (split->dwarf && dwarf_get_units(split->dwarf, unit, &unit, NULL, NULL, NULL, NULL) == 0) {
        uint8_t type;
        uint64_t id;
        if (dwarf_cu_info(unit, &split->version, &type, root, NULL, &id, &split->address_size,
                          &split->offset_size) == 0 &&
            type == DW_UT_split_compile && id == split->id)
            return split->address_size <= sizeof(uint64_t);
    }
    return false;
}

static void read_packaged_section(struct split_dwarf *split, unsigned number, const char *name) {
    GElf_Shdr header;
    split->sections[number].whole = section_reader(&split->package, name);
    if (split->sections[number].whole.left)
        split->sections[number].data = elf_getdata(elf_find_section(split->package.elf, name, &header), NULL);
}

static const char *accept_package(struct search *search, struct file *file, const char *path) {
    (void)path;
    struct split_dwarf *split = search->result;
    if (elf_file_open(&split->package, file))
        split->package_index = section_reader(&split->package, ".debug_cu_index");
    if (!split->package_index.left) {
        elf_file_close(&split->package);
        return "not a DWARF package";
    }
    GElf_Shdr header;
    hide_section(elf_find_section(split->package.elf, ".debug_cu_index", &header));
    hide_section(elf_find_section(split->package.elf, ".debug_tu_index", &header));
    hide_section(elf_find_section(split->package.elf, ".debug_types.dwo", &header));
    read_packaged_section(split, PACKAGED_INFO, ".debug_info.dwo");
    read_packaged_section(split, PACKAGED_ABBREVIATIONS, ".debug_abbrev.dwo");
    read_packaged_section(split, PACKAGED_STRING_OFFSETS, ".debug_str_offsets.dwo");
    read_packaged_section(split, PACKAGED_RANGE_LISTS, ".debug_rnglists.dwo");
    file_close(file);
    return NULL;
}

static void find_package(struct line_index *index) {
    struct binary *binary = index->binary;
    struct search search = {.binary = binary, .accept = accept_package, .result = index->split};
    search_bundle(&search, BUNDLED_PACKAGE);
    search_format(&search, "", "%s.dwp", binary->image.found_at);
    search_format(&search, "", "%s.dwp", index->found_at);
    char *recorded = text_format("%s.dwp", binary->file->exact_path);
    if (recorded) {
        search_symfs(&search, recorded);
        search_recorded_path(&search, recorded);
    }
    free(recorded);
    index->split->package_found_at = search.found_at;
}

// The unit's row in the package's tables, from 1; 0 if it has none.
static uint32_t row_of_unit(uint64_t id, const uint8_t *ids, const uint8_t *rows, uint32_t slot_count) {
    uint64_t slot = id, step = id >> 32 | 1;
    for (uint32_t tried = 0; tried < slot_count; tried++, slot += step) {
        slot &= slot_count - 1;
        uint32_t row = load_u32(rows + 4 * slot);
        if (!row || load_u64(ids + 8 * slot) == id)
            return row;
    }
    return 0;
}

// The index is a hash table of ids, then the numbers of the sections, and each unit's offsets and sizes in
// them.
static bool select_from_package(struct split_dwarf *split) {
    struct reader index = reader_from(split->package_index, sizeof(uint32_t)); // past its version
    uint32_t column_count = read_u32(&index), unit_count = read_u32(&index), slot_count = read_u32(&index);
    const uint8_t *ids = read_array(&index, slot_count, 8), *rows = read_array(&index, slot_count, 4);
    const uint8_t *numbers = read_array(&index, column_count, 4);
    const uint8_t *offsets = read_array(&index, (uint64_t)unit_count * column_count, 4);
    const uint8_t *sizes = read_array(&index, (uint64_t)unit_count * column_count, 4);
    uint32_t row = index.overrun ? 0 : row_of_unit(split->id, ids, rows, slot_count);
    if (!row || row > unit_count)
        return false;
    for (size_t column = 0; column < column_count; column++) {
        uint32_t number = load_u32(numbers + 4 * column);
        if (number >= COUNT_OF(split->sections) || !split->sections[number].data)
            continue;
        size_t cell = 4 * ((size_t)(row - 1) * column_count + column);
        struct reader rest = reader_from(split->sections[number].whole, load_u32(offsets + cell));
        split->sections[number].data->d_buf = (void *)rest.at;
        split->sections[number].data->d_size = MIN(load_u32(sizes + cell), rest.left);
    }
    return true;
}

// The result is the root to set.
static const char *accept_own_file(struct search *search, struct file *file, const char *path) {
    (void)path;
    struct split_dwarf *split = search->binary->lines->split;
    if (!elf_file_open(&split->own_file, file) || !begin_unit(split, &split->own_file, search->result)) {
        close_unit(split);
        return "the split DWARF of another compilation";
    }
    file_close(file);
    return NULL;
}

static const char *text_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static void name_bundled_unit(const struct split_dwarf *split, char name[BUNDLED_NAME_SIZE]) {
    snprintf(name, BUNDLED_NAME_SIZE, "%016" PRIx64 ".dwo", split->id);
}

static bool find_own_file(struct line_index *index, struct unit *unit, Dwarf_Die *root) {
    const char *name = text_of(&unit->die, DW_AT_dwo_name), *directory = text_of(&unit->die, DW_AT_comp_dir);
    if (!name)
        name = text_of(&unit->die, DW_AT_GNU_dwo_name);
    if (!name)
        return false;
    char *path = name[0] == '/' || !directory ? text_copy(name) : text_format("%s/%s", directory, name);
    if (!path)
        return false;
    struct search search = {.binary = index->binary, .accept = accept_own_file, .result = root};
    char bundled_name[BUNDLED_NAME_SIZE];
    name_bundled_unit(index->split, bundled_name);
    search_bundle(&search, bundled_name);
    search_symfs(&search, path);
    search_recorded_path(&search, path);
    int folder_length = (int)(path_base_name(index->found_at) - index->found_at);
    search_format(&search, "", "%.*s%s", folder_length, index->found_at, name);
    search_format(&search, "", "%.*s%s", folder_length, index->found_at, path_base_name(name));
    free(path);
    index->split->own_file_found_at = search.found_at;
    if (!search.found_at)
        binary_reject(index->binary, index->found_at, "some of its split DWARF (.dwo) was not found");
    return search.found_at != NULL;
}

static uint64_t number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

// DWARF 4's extension keeps the range lists in the binary too.
static void find_tables(struct line_index *index, Dwarf_Die *skeleton) {
    struct split_dwarf *split = index->split;
    bool is_standard = split->version >= 5;
    split->addresses = reader_from(section_reader(&index->file, ".debug_addr"),
                                   number_of(skeleton, is_standard ? DW_AT_addr_base : DW_AT_GNU_addr_base));
    if (is_standard)
        split->range_lists = section_reader(split->own_file_found_at ? &split->own_file : &split->package,
                                            ".debug_rnglists.dwo");
    else
        split->range_lists = reader_from(section_reader(&index->file, ".debug_ranges"),
                                         number_of(skeleton, DW_AT_GNU_ranges_base));
    Dwarf_Attribute attribute;
    split->base_address = 0;
    dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &attribute), &split->base_address);
}

static bool start(struct line_index *index) {
    index->split = NEW(struct split_dwarf);
    if (!index->split)
        return false;
    index->split->package.descriptor = index->split->own_file.descriptor = -1;
    find_package(index);
    return !failed();
}

bool split_unit_open(struct line_index *index, struct unit *unit, Dwarf_Die *root) {
    uint8_t type;
    uint64_t id;
    if (dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, &id, NULL, NULL) != 0 || type != DW_UT_skeleton)
        return false;
    if (!index->split && !start(index))
        return false;
    struct split_dwarf *split = index->split;
    close_unit(split);
    split->id = id;
    if (!select_from_package(split) || !begin_unit(split, &split->package, root)) {
        close_unit(split);
        if (!find_own_file(index, unit, root))
            return false;
    }
    find_tables(index, &unit->die);
    return true;
}

const char *split_unit_found_at(const struct line_index *index, char bundled_name[BUNDLED_NAME_SIZE]) {
    const struct split_dwarf *split = index->split;
    if (!split->own_file_found_at) {
        snprintf(bundled_name, BUNDLED_NAME_SIZE, BUNDLED_PACKAGE);
        return split->package_found_at;
    }
    name_bundled_unit(split, bundled_name);
    return split->own_file_found_at;
}
