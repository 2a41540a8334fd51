// Chooses where a binary's symbols come from, and where a kernel's and a module's lie.
#include "decoder/symbols/loaders.h"

#include "decoder/symbols/embedded.h"

// Where the image has a symbol that marks the start of the kernel, even if it is stripped of it. "_text" is
// the very start, and the others are that of .text, which a header may precede.
static uint64_t linked_start(const struct binary *binary, const char *marker) {
    const struct elf_summary *image = &binary->image.summary;
    if (strcmp(marker, "_text") != 0 && image->text_address)
        return image->text_address;
    FOR_EACH (segment, &image->segments)
        if (segment->executable)
            return segment->address;
    return binary->file->distinction.anchor_address;
}

static void move_symbols(struct symbol_table *table, uint64_t distance) {
    FOR_EACH (symbol, &table->symbols) {
        symbol->address += distance;
        symbol->end += distance;
    }
}

static const struct symbol *kernel_start_in(const struct symbol_table *table) {
    const struct symbol *start = symbol_table_named(table, "_stext");
    return start ? start : symbol_table_named(table, "_text");
}

// How far above the image's addresses the table's are; 0 if it does not tell.
static uint64_t slide_of(const struct symbol_table *table, const struct binary *binary) {
    const struct symbol *start = kernel_start_in(table);
    return start ? start->address - linked_start(binary, start->mangled_name) : 0;
}

// Symbols that the recording holds come before a kallsyms that is only in a likely place.
static bool load_without_image(struct binary *binary) {
    struct symbol_table *table = &binary->symbols;
    binary->symbols_found_at = load_kallsyms(binary, KALLSYMS_CERTAIN, table);
    if (!table->symbols.count && !failed() && embedded_load_symbols(binary->file, table) &&
        table->symbols.count) {
        binary->symbols_found_at = binary->file->recording->path;
        return true;
    }
    if (!table->symbols.count && !failed())
        binary->symbols_found_at = load_kallsyms(binary, KALLSYMS_LIKELY, table);
    move_symbols(table, binary->placement.shift);
    return !failed();
}

// A memory dump has no anchor, but kallsyms= says where the image ran.
static bool find_dumped_slide(struct binary *binary) {
    struct symbol_table listed = {0};
    load_kallsyms(binary, KALLSYMS_CERTAIN, &listed);
    binary->kernel_slide = slide_of(&listed, binary);
    symbol_table_free(&listed);
    return !failed();
}

// perf names the symbol at the kernel's recorded address; simpleperf records the start of .text.
static bool find_kernel_slide(struct binary *binary) {
    const struct mapped_file *file = binary->file;
    uint64_t recorded = file->distinction.anchor_address;
    if (!recorded)
        return !binary->image.file || find_dumped_slide(binary);
    const struct symbol *anchor = symbol_table_named(&binary->symbols, file->anchor_symbol);
    if (anchor)
        binary->kernel_slide = recorded - anchor->address;
    else if (binary->image.file)
        binary->kernel_slide = recorded - linked_start(binary, file->anchor_symbol);
    return true;
}

static bool load_kernel(struct binary *binary) {
    struct symbol_table *table = &binary->symbols;
    if (binary->image.file && !load_elf_symbols(binary, &binary->debug, table))
        return false;
    if (table->symbols.count)
        return find_kernel_slide(binary);
    if (!load_without_image(binary) || !find_kernel_slide(binary))
        return false;
    if (!binary->image.file)
        return true;
    // These have run-time addresses, but a stripped vmlinux is still read at the ones that it was linked for.
    uint64_t slide = kernel_start_in(table) ? slide_of(table, binary) : binary->kernel_slide;
    move_symbols(table, -slide);
    return find_kernel_slide(binary);
}

static bool load_module(struct binary *binary) {
    if (binary->image.file && binary->placement.is_known &&
        !load_elf_symbols(binary, &binary->debug, &binary->symbols))
        return false;
    return binary->symbols.symbols.count || load_without_image(binary);
}

static bool load_program(struct binary *binary) {
    if (binary->image.file && !load_elf_symbols(binary, &binary->debug, &binary->symbols))
        return false;
    if (binary->image.summary.has_symbol_table || binary->debug.summary.has_symbol_table)
        return true;
    if (!embedded_load_symbols(binary->file, &binary->symbols))
        return false;
    if (binary->symbols.symbols.count && !binary->image.file)
        binary->symbols_found_at = binary->file->recording->path;
    return true;
}

static bool load_jit_code(struct binary *binary) {
    if (!load_program(binary))
        return false;
    return binary->symbols.symbols.count || binary->file->is_art_cache || load_jit_map(binary);
}

static bool load_from_best_source(struct binary *binary) {
    const struct mapped_file *file = binary->file;
    switch (file->kind) {
    case FILE_BPF:
        return symbol_table_add(&binary->symbols, (struct symbol){.size = file->distinction.code_size,
                                                                  .mangled_name = file->exact_path,
                                                                  .origin = ORIGIN_RECORDING});
    case FILE_KERNEL: return load_kernel(binary);
    case FILE_MODULE: return load_module(binary);
    case FILE_JIT: return load_jit_code(binary);
    default: return load_program(binary);
    }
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
    if (!binary_locate(binary))
        return false;
    if (!binary->image.summary.has_symbol_table && !binary_locate_debug(binary))
        return false;
    return run_once(&binary->symbols_loaded, load_symbols, binary);
}

// Goes by a function that both tables have. A static one could be another of its name.
static void align_tables(const struct symbol_table *linked, const struct symbol_table *listed,
                         struct placement *placement) {
    enum { MAX_TRIES = 64 };
    for (size_t i = 0; i < MIN(linked->symbols.count, MAX_TRIES) && !placement->is_known; i++) {
        const struct symbol *symbol = &linked->symbols.items[i];
        const struct symbol *same = symbol_table_named(listed, symbol->mangled_name);
        if (same && !map_get(&listed->tags, same->order))
            *placement = (struct placement){.is_known = true, .shift = symbol->address - same->address};
    }
}

bool place_module(struct binary *binary) {
    struct symbol_table linked = {0}, listed = {0};
    binary->placement = (struct placement){0};
    if (!load_kallsyms(binary, KALLSYMS_CERTAIN, &listed))
        load_kallsyms(binary, KALLSYMS_LIKELY, &listed);
    if (!failed() && symbol_table_finish(&listed) && load_elf_symbols(binary, NULL, &linked))
        align_tables(&linked, &listed, &binary->placement);
    if (!binary->placement.is_known)
        binary_reject(binary, binary->image.found_at,
                      "has stubs before .text, and only kallsyms of that boot tells their size");
    symbol_table_free(&linked);
    symbol_table_free(&listed);
    return !failed();
}
