#include "ext/tables/binaries.h"

static const char *const types[] = {"function", "object", "label", "plt"};
static const char *const origins[] = {"symtab",   "debug_file", "dynsym",    "mini_debug_info", "plt",
                                      "kallsyms", "jit_map",    "recording", "go_table"};

#define ROW struct symbol *row = &current_binary(batch)->symbols.symbols.items[index]
// clang-format off
#define COLUMNS(X) \
    X(binary, TEXT, 0, text(current_binary(batch)->file->path), "the recorded path") \
    X(name, TEXT, 0, text(symbol_name(current_binary(batch), row)), "as the column symbol of other tables has it") \
    X(mangled_name, TEXT, 0, text(binary_printable(current_binary(batch), row->mangled_name)), "as the binary has it") \
    X(elf_address, INTEGER, 0, word(row->address), \
      "where it starts, as linked; for JIT code, at run time") \
    X(size, INTEGER, 0, word(row->size), "as the binary has it; 0 if not given") \
    X(end_address, INTEGER, 0, word(row->end), \
      "just past what it covers; without a size, that is up to the next symbol") \
    X(type, TEXT, 0, text(types[row->type]), "function, object, label or plt") \
    X(origin, TEXT, 0, text(origins[row->origin]), \
      "symtab, dynsym, debug_file, mini_debug_info, plt, kallsyms, jit_map, recording or go_table") \
    X(alias, INTEGER, 0, flag(row->is_alias), \
      "1 if another symbol names the rows at its address") \
    X(build_id, TEXT, 0, text(current_binary(batch)->file->build_id_text), "the binary's, as recorded")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool fill(struct list_batch *list) {
    struct binary *binary = next_binary(list);
    if (!binary || !binary_load_symbols(binary))
        return false;
    list->batch.count = binary->symbols.symbols.count;
    return true;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table symbol_table = {
    .name = "symbol",
    .description = "one row per symbol of a mapped binary",
    TABLE_COLUMNS(columns),
    .open = open,
};
