// Chooses where a binary's symbols come from.
#include "decoder/symbols/loaders.h"

#include "decoder/symbols/embedded.h"

static uint64_t lowest_code_address(const struct binary *binary) {
    FOR_EACH (segment, &binary->image.summary.segments)
        if (segment->executable)
            return segment->address;
    return binary->file->distinction.anchor_address;
}

// kallsyms has run-time addresses, but a stripped vmlinux is still read at the ones that it was linked for.
static void move_symbols_onto_image(struct binary *binary) {
    const struct symbol *start = symbol_table_named(&binary->symbols, "_text");
    if (!start)
        start = symbol_table_named(&binary->symbols, "_stext");
    uint64_t distance = start ? start->address - lowest_code_address(binary) : 0;
    FOR_EACH (symbol, &binary->symbols.symbols) {
        symbol->address -= distance;
        symbol->end -= distance;
    }
}

// perf names the symbol at the kernel's recorded address; simpleperf records the start of the code.
static void find_kernel_slide(struct binary *binary) {
    const struct mapped_file *file = binary->file;
    const struct symbol *anchor = symbol_table_named(&binary->symbols, file->anchor_symbol);
    if (anchor && file->distinction.anchor_address)
        binary->kernel_slide = file->distinction.anchor_address - anchor->address;
    else if (binary->image.file && file->distinction.anchor_address)
        binary->kernel_slide = file->distinction.anchor_address - lowest_code_address(binary);
}

static bool load_from_best_source(struct binary *binary) {
    struct symbol_table *table = &binary->symbols;
    const struct mapped_file *file = binary->file;
    if (file->kind == FILE_BPF)
        return symbol_table_add(table,
                                (struct symbol){.size = file->distinction.code_size,
                                                .mangled_name = file->path,
                                                .origin = ORIGIN_RECORDING},
                                SIZE_MAX);
    bool is_placed = file->kind != FILE_MODULE || binary->has_shift;
    if (binary->image.file && is_placed && !load_elf_symbols(binary))
        return false;
    bool from_image = table->symbols.count > 0,
         is_stripped = !binary->image.summary.has_symbol_table && !binary->debug.file;
    bool in_kernel = file->kind == FILE_KERNEL || file->kind == FILE_MODULE;
    if (in_kernel && !from_image && !load_kallsyms(binary))
        return false;
    if (is_stripped && !(in_kernel && table->symbols.count) && !embedded_read(binary, table))
        return false;
    if (file->kind == FILE_KERNEL && binary->image.file && !from_image)
        move_symbols_onto_image(binary);
    if (file->kind == FILE_KERNEL)
        find_kernel_slide(binary);
    return file->kind != FILE_JIT || load_jit_map(binary);
}

static bool load_symbols(void *subject) {
    struct binary *binary = subject;
    if (load_from_best_source(binary) && symbol_table_finish(&binary->symbols) && !failed())
        return true;
    symbol_table_free(&binary->symbols);
    binary->had_failure = true;
    return false;
}

bool binary_load_symbols(struct binary *binary) {
    if (binary->symbols_loaded.done)
        return true;
    return binary_locate(binary) && (binary->image.summary.has_symbol_table || binary_locate_debug(binary)) &&
           run_once(&binary->symbols_loaded, load_symbols, binary);
}
