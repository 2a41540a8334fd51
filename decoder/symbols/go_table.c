#include "decoder/symbols/go_table.h"

#include "decoder/base/cancellation.h"
#include "decoder/symbols/leb128.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

static struct reader find_section(Elf *elf) {
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(elf, ".gopclntab", &header);
    if (!section)
        section = elf_find_section(elf, ".data.rel.ro.gopclntab", &header);
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    return data && data->d_buf ? reader_of(data->d_buf, data->d_size) : reader_of("", 0);
}

bool go_table_open(struct go_table *table, Elf *elf, const struct elf_summary *summary) {
    struct reader section = find_section(elf), header = section;
    uint32_t magic = read_u32(&header);
    read_u16(&header);
    *table = (struct go_table){.instruction_unit = read_u8(&header)};
    unsigned word = read_u8(&header);
    bool has_offsets = magic == MAGIC_1_18 || magic == MAGIC_1_20; // in place of addresses
    if ((!has_offsets && magic != MAGIC_1_16) || (word != 4 && word != 8))
        return false;
    table->entry_size = has_offsets ? 4 : word;
    table->function_count = read_integer(&header, word);
    read_integer(&header, word); // the number of files
    if (has_offsets) {
        uint64_t text_address = read_integer(&header, word); // 0 if the loader is to fill it in
        table->text_address = text_address ? text_address : summary->text_address;
    }
    struct reader *parts[] = {&table->names, &table->unit_files, &table->file_names, &table->runs,
                              &table->functions};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = reader_from(section, read_integer(&header, word));
    return !header.overrun && table->function_count < table->functions.left / 2 / table->entry_size;
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function) {
    struct reader entry = reader_from(table->functions, index * 2 * table->entry_size);
    function->start = table->text_address + read_integer(&entry, table->entry_size);
    struct reader details = reader_from(table->functions, read_integer(&entry, table->entry_size));
    function->end = table->text_address + read_integer(&entry, table->entry_size);
    read_bytes(&details, table->entry_size); // its start again
    struct reader name = reader_from(table->names, read_u32(&details));
    function->name = read_c_string(&name);
    read_array(&details, 3, 4); // of its arguments, deferred calls and stack pointer
    function->file_runs = read_u32(&details);
    function->line_runs = read_u32(&details);
    read_u32(&details); // how many other runs it has
    function->first_file = read_u32(&details);
    return !entry.overrun && !details.overrun && function->start < function->end;
}

struct go_runs go_runs_start(const struct go_table *table, const struct go_function *function,
                             uint32_t offset) {
    return (struct go_runs){.rest = offset ? reader_from(table->runs, offset) : reader_of("", 0),
                            .instruction_unit = table->instruction_unit,
                            .value = -1,
                            .end = function->start};
}

// Each run is a change of the value, with its sign in the lowest bit, and a length. No change ends the list.
bool go_runs_next(struct go_runs *runs) {
    uint32_t change = (uint32_t)read_uleb128(&runs->rest);
    if (change == 0 && runs->has_started)
        return false;
    runs->has_started = true;
    runs->value = (int32_t)((uint32_t)runs->value + (change & 1 ? ~(change >> 1) : change >> 1));
    uint64_t length = (uint32_t)read_uleb128(&runs->rest);
    runs->end += length * runs->instruction_unit;
    return !runs->rest.overrun && length * runs->instruction_unit > 0;
}

const char *go_file_name(const struct go_table *table, const struct go_function *function, int32_t number) {
    struct reader entry =
        reader_from(table->unit_files, 4 * ((uint64_t)function->first_file + (uint32_t)number));
    struct reader name = reader_from(table->file_names, read_u32(&entry));
    const char *text = read_c_string(&name);
    return entry.overrun || name.overrun ? NULL : text;
}

bool load_go_symbols(Elf *elf, const struct elf_summary *summary, struct symbol_table *symbols) {
    enum { MAX_NAME_LENGTH = 4096 }; // entries may all point at one long name
    struct go_table table;
    if (!go_table_open(&table, elf, summary))
        return elf_had_resources();
    for (size_t index = 0; index < table.function_count && keep_going(); index++) {
        struct go_function function;
        if (!go_table_function(&table, index, &function) || !*function.name)
            continue;
        struct symbol symbol = {.address = function.start,
                                .size = function.end - function.start,
                                .mangled_name = arena_text(&symbols->names, function.name, MAX_NAME_LENGTH),
                                .origin = ORIGIN_GO_TABLE};
        if (!symbol.mangled_name || !symbol_table_add_kept(symbols, symbol))
            return false;
    }
    return !failed();
}
