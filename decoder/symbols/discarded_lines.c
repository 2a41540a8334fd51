// A linker that discards a function leaves its lines at address 0, from where they can reach over real code.
// libdw sorts all of a unit's rows together, so such sequences are moved out of the way before it reads them.
#include "decoder/symbols/leb128.h"
#include "decoder/symbols/line_index.h"

#include <dwarf.h>

// The instructions of one unit's line table.
struct line_program {
    struct reader code;
    uint8_t opcode_base;
    const uint8_t *operand_counts; // of the standard opcodes, from opcode 1
};

static struct line_program read_header(struct reader section) {
    uint64_t size = read_u32(&section);
    bool is_dwarf64 = size == UINT32_MAX;
    struct reader unit = read_section(&section, is_dwarf64 ? read_u64(&section) : size);
    uint16_t version = read_u16(&unit);
    read_bytes(&unit, version >= 5 ? 2 : 0); // the sizes of addresses and segment selectors
    struct reader header = read_section(&unit, is_dwarf64 ? read_u64(&unit) : read_u32(&unit));
    read_bytes(&header, version >= 4 ? 5 : 4); // how special opcodes move the address and the line
    uint8_t opcode_base = read_u8(&header);
    const uint8_t *operand_counts = read_bytes(&header, opcode_base - 1U);
    if (!operand_counts)
        return (struct line_program){0};
    return (struct line_program){.code = unit, .opcode_base = opcode_base, .operand_counts = operand_counts};
}

static void move_if_discarded(const struct line_index *index, struct reader operation) {
    uint64_t address = 0;
    if (read_u8(&operation) != DW_LNE_set_address || (operation.left != 4 && operation.left != 8))
        return;
    memcpy(&address, operation.at, operation.left);
    if (!is_linked_code(index, address))
        memcpy((uint8_t *)operation.at, &(uint64_t){NO_CODE_ADDRESS}, operation.left);
}

void move_discarded_lines(const struct line_index *index, struct unit *unit) {
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    const Elf_Data *section = index->line_section;
    if (!section || !section->d_buf ||
        dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset) != 0 ||
        offset >= section->d_size)
        return;
    struct line_program program =
        read_header(reader_of((const uint8_t *)section->d_buf + offset, section->d_size - offset));
    while (program.code.left > 0 && !program.code.overrun) {
        uint8_t opcode = read_u8(&program.code);
        if (opcode == 0)
            move_if_discarded(index, read_section(&program.code, read_uleb128(&program.code)));
        else if (opcode == DW_LNS_fixed_advance_pc)
            read_u16(&program.code);
        else if (opcode < program.opcode_base)
            for (int i = 0; i < program.operand_counts[opcode - 1]; i++)
                read_uleb128(&program.code);
    }
}
