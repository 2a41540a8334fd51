// Names PLT stubs `name@plt`. Layouts differ between linkers and options, so each stub is recognised by the
// GOT slot that it loads, and named by that slot's relocation.
#include "decoder/base/reader.h"
#include "decoder/symbols/loaders.h"

// Code that jumps through a slot of the GOT.
struct stub {
    uint64_t start, slot;
};

// The state of naming one file's stubs.
struct plt_reader {
    struct symbol_table *table;
    uint16_t machine;
    Elf *elf;
    struct map name_by_slot;
    struct map resolver_names; // by address, for ifuncs
    VECTOR(struct stub) stubs;
};

static bool index_resolvers(struct plt_reader *reader) {
    FOR_EACH (symbol, &reader->table->symbols) {
        const char *known = map_get(&reader->resolver_names, symbol->address);
        bool is_better = !known || strlen(symbol->mangled_name) < strlen(known);
        if (symbol->type == SYMBOL_FUNCTION && is_better &&
            !map_put(&reader->resolver_names, symbol->address, symbol->mangled_name))
            return false;
    }
    return true;
}

static bool index_slots(struct plt_reader *reader, Elf_Scn *section, const GElf_Shdr *header) {
    Elf_Scn *table = elf_getscn(reader->elf, header->sh_link);
    Elf_Data *relocations = elf_getdata(section, NULL), *symbols = table ? elf_getdata(table, NULL) : NULL;
    GElf_Shdr table_header = {0};
    gelf_getshdr(table, &table_header);
    GElf_Rela relocation;
    for (int i = 0; elf_relocation(relocations, i, &relocation); i++) {
        GElf_Sym symbol;
        int index = (int)GELF_R_SYM(relocation.r_info);
        if (!index && !reader->resolver_names.count && !index_resolvers(reader))
            return false;
        const char *name = NULL;
        if (!index)
            name = map_get(&reader->resolver_names, (uint64_t)relocation.r_addend);
        else if (symbols && gelf_getsym(symbols, index, &symbol))
            name = elf_strptr(reader->elf, table_header.sh_link, symbol.st_name);
        if (name && *name && !map_put(&reader->name_by_slot, relocation.r_offset, name))
            return false;
    }
    return true;
}

// Each decoder looks at the 16 bytes at `at` and, if a stub's GOT load is there, fills in `stub`.
// [bti c] adrp x16; ldr x17, [x16, #n]
static bool decode_arm64(const uint8_t *at, uint64_t address, struct stub *stub) {
    size_t landing_pad = load_u32(at) == 0xd503245f ? 4 : 0;
    uint32_t page = load_u32(at + landing_pad), load = load_u32(at + landing_pad + 4);
    uint64_t pages = (uint64_t)sign_extend(bits_of(page, 23, 5) << 2 | bits_of(page, 30, 29), 21);
    stub->slot = ((address + landing_pad) & ~0xfffULL) + (pages << 12) + bits_of(load, 21, 10) * 8;
    return (page & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211;
}

static uint64_t arm_immediate(uint32_t opcode) {
    uint64_t twice = (opcode & 0xff) * 0x100000001ULL;
    return (uint32_t)(twice >> 2 * bits_of(opcode, 11, 8));
}

// add ip, pc, #a; add ip, ip, #b; ldr pc, [ip, #c]!
static bool decode_arm(const uint8_t *at, uint64_t address, struct stub *stub) {
    uint32_t high = load_u32(at), middle = load_u32(at + 4), load = load_u32(at + 8);
    stub->slot = (uint32_t)(address + 8 + arm_immediate(high) + arm_immediate(middle) + (load & 0xfff));
    return high >> 12 == 0xe28fc && middle >> 12 == 0xe28cc && load >> 12 == 0xe5bcf;
}

// [endbr64] [bnd] jmp *n(%rip)
static bool decode_x86_64(const uint8_t *at, uint64_t address, struct stub *stub) {
    size_t jump = load_u32(at) == 0xfa1e0ff3 ? 4 : 0;
    jump += at[jump] == 0xf2;
    stub->slot = address + jump + 6 + (uint64_t)(int32_t)load_u32(at + jump + 2);
    return address % 8 == 0 && at[jump] == 0xff && at[jump + 1] == 0x25;
}

static bool decode_stub(uint16_t machine, const uint8_t *at, struct stub *stub) {
    switch (machine) {
    case EM_AARCH64: return decode_arm64(at, stub->start, stub);
    case EM_ARM: return decode_arm(at, stub->start, stub);
    case EM_X86_64: return decode_x86_64(at, stub->start, stub);
    default: return false;
    }
}

static bool find_stubs(struct plt_reader *reader, const Elf_Data *code, uint64_t address) {
    for (size_t offset = 0; offset + 8 <= code->d_size; offset += 4) {
        uint8_t bytes[16] = {0};
        memcpy(bytes, (const uint8_t *)code->d_buf + offset, MIN(sizeof bytes, code->d_size - offset));
        struct stub stub = {.start = address + offset};
        bool found = decode_stub(reader->machine, bytes, &stub);
        if (found && !vector_push(&reader->stubs, stub))
            return false;
        offset += found ? 4 : 0;
    }
    return true;
}

static bool name_stubs(struct plt_reader *reader, uint64_t section_end) {
    enum { LONGEST_STUB = 24 };
    FOR_EACH (stub, &reader->stubs) {
        const char *target = map_get(&reader->name_by_slot, stub->slot);
        uint64_t end = stub == vector_last(&reader->stubs) ? section_end : stub[1].start;
        char *name = target ? text_format("%s@plt", target) : NULL;
        struct symbol symbol = {.address = stub->start,
                                .size = MIN(end - stub->start, LONGEST_STUB),
                                .mangled_name = name,
                                .type = SYMBOL_PLT,
                                .origin = ORIGIN_PLT};
        if (name)
            symbol_table_add(reader->table, symbol);
        free(name);
    }
    reader->stubs.count = 0;
    return !failed();
}

bool load_plt_symbols(Elf *elf, uint16_t machine, struct symbol_table *table) {
    struct plt_reader reader = {.table = table, .machine = machine, .elf = elf};
    GElf_Shdr header;
    const char *name;
    bool ok = true;
    for (Elf_Scn *section = NULL; ok && (section = elf_next_section(elf, section, &header, &name));)
        if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) && ends_with(name, "plt"))
            ok = index_slots(&reader, section, &header);
    for (Elf_Scn *section = NULL; ok && (section = elf_next_section(elf, section, &header, &name));) {
        const Elf_Data *code =
            starts_with(name, ".plt") || strcmp(name, ".iplt") == 0 ? elf_rawdata(section, NULL) : NULL;
        if (code && code->d_buf)
            ok = find_stubs(&reader, code, header.sh_addr) &&
                 name_stubs(&reader, header.sh_addr + header.sh_size);
    }
    map_free(&reader.name_by_slot);
    map_free(&reader.resolver_names);
    vector_free(&reader.stubs);
    return ok && elf_had_resources();
}
