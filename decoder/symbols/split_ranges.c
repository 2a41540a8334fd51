// The addresses of a split unit's functions, which it gives as indexes into a table in the binary.
#include "decoder/symbols/split_unit.h"

#include <dwarf.h>

// Where ranges go, and what they are for.
struct range_sink {
    struct line_index *index;
    uint32_t value;
    interval_vector *ranges;
};

static bool add_range(struct range_sink sink, uint64_t start, uint64_t end) {
    return add_code_range(sink.index, (struct interval){.start = start, .end = end, .value = sink.value},
                          sink.ranges);
}

static uint64_t address_at(const struct split_dwarf *split, uint64_t number) {
    struct reader entry = split->addresses;
    read_array(&entry, number, split->address_size);
    uint64_t address = read_integer(&entry, split->address_size);
    return entry.overrun ? NO_CODE_ADDRESS : address;
}

// The attribute's own number, whatever it is an index of. libdw has checked that the DIE holds all of it.
static uint64_t raw_number(const Dwarf_Attribute *attribute, uint8_t offset_size) {
    enum { LONGEST_NUMBER = 10 };
    struct reader value = reader_of(attribute->valp, LONGEST_NUMBER);
    switch (attribute->form) {
    case DW_FORM_addrx1: return read_integer(&value, 1);
    case DW_FORM_addrx2: return read_integer(&value, 2);
    case DW_FORM_addrx3: return read_integer(&value, 3);
    case DW_FORM_addrx4: return read_integer(&value, 4);
    case DW_FORM_sec_offset: return read_integer(&value, offset_size);
    case DW_FORM_addrx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_rnglistx: return read_uleb128(&value);
    default: return UINT64_MAX;
    }
}

// DWARF 4: pairs of addresses, where all ones and an address set the base, and two zeros end the list.
static bool add_old_list(struct range_sink sink, struct reader list) {
    const struct split_dwarf *split = sink.index->split;
    uint64_t base = split->base_address, all_ones = split->address_size == 8 ? UINT64_MAX : UINT32_MAX;
    for (;;) {
        uint64_t start = read_integer(&list, split->address_size),
                 end = read_integer(&list, split->address_size);
        if (list.overrun || (!start && !end))
            return true;
        if (start == all_ones)
            base = end;
        else if (!add_range(sink, base + start, base + end))
            return false;
    }
}

static bool add_list(struct range_sink sink, struct reader list) {
    const struct split_dwarf *split = sink.index->split;
    for (uint64_t base = split->base_address;;) {
        uint8_t kind = read_u8(&list);
        if (kind == DW_RLE_base_addressx) {
            base = address_at(split, read_uleb128(&list));
            continue;
        }
        if (kind != DW_RLE_startx_endx && kind != DW_RLE_startx_length && kind != DW_RLE_offset_pair)
            return true; // the end, since the other kinds would need relocations
        uint64_t first = read_uleb128(&list), second = read_uleb128(&list);
        uint64_t start = kind == DW_RLE_offset_pair ? base + first : address_at(split, first);
        uint64_t end = (kind == DW_RLE_offset_pair ? base : start) + second;
        if (kind == DW_RLE_startx_endx)
            end = address_at(split, second);
        if (!list.overrun && !add_range(sink, start, end))
            return false;
    }
}

// After the section's header comes a table of where each list starts.
static struct reader numbered_list(const struct split_dwarf *split, uint64_t number) {
    struct reader table = reader_from(split->range_lists, split->offset_size == 8 ? 20 : 12), entry = table;
    read_array(&entry, number, split->offset_size);
    uint64_t offset = read_integer(&entry, split->offset_size);
    return entry.overrun ? entry : reader_from(table, offset);
}

bool add_split_die_ranges(struct line_index *index, Dwarf_Die *die, uint32_t value, interval_vector *ranges) {
    const struct split_dwarf *split = index->split;
    struct range_sink sink = {.index = index, .value = value, .ranges = ranges};
    Dwarf_Attribute attribute;
    if (dwarf_attr(die, DW_AT_ranges, &attribute)) {
        uint64_t number = raw_number(&attribute, split->offset_size);
        if (attribute.form == DW_FORM_rnglistx)
            return add_list(sink, numbered_list(split, number));
        struct reader list = reader_from(split->range_lists, number);
        return split->version >= 5 ? add_list(sink, list) : add_old_list(sink, list);
    }
    if (!dwarf_attr(die, DW_AT_low_pc, &attribute))
        return true;
    uint64_t start = address_at(split, raw_number(&attribute, split->offset_size));
    Dwarf_Word size;
    return dwarf_formudata(dwarf_attr(die, DW_AT_high_pc, &attribute), &size) != 0 ||
           add_range(sink, start, start + size);
}
