// The kernel's list of its symbols. Nothing in a copy says which kernel it is from, so one that is merely
// found must agree with what the recording knows of the kernel's addresses.
#include "decoder/base/cancellation.h"
#include "decoder/symbols/loaders.h"
#include "decoder/symbols/text_lines.h"
#include "decoder/symbols/this_machine.h"

#include <stdio.h>

#define LAST_SYMBOL_REACH (4 * KIB)
#define MODULE_REACH (64 * MIB)

static const char without_addresses[] = "has no addresses; copy /proc/kallsyms as root";

// False if the kernel has no symbol of that name.
static bool address_in(const char *text, const char *name, uint64_t *address) {
    size_t length = strlen(name);
    for (const char *at = text; length && (at = strstr(at, name)); at += length) {
        if (at == text || !isspace((unsigned char)at[-1]) ||
            (at[length] && !isspace((unsigned char)at[length])))
            continue;
        while (at > text && at[-1] != '\n')
            at--;
        *address = strtoull(starts_with(at, "\xef\xbb\xbf") ? at + 3 : at, NULL, 16);
        return true;
    }
    return false;
}

// Where the copy has what the recording gives the address of.
static bool anchor_in(const char *text, const struct mapped_file *kernel, uint64_t *address) {
    if (*kernel->anchor_symbol)
        return address_in(text, kernel->anchor_symbol, address);
    // Recorders that name no symbol mean either of these.
    if (address_in(text, "_text", address) && *address == kernel->distinction.anchor_address)
        return true;
    return address_in(text, "_stext", address) || address_in(text, "_text", address);
}

// perf maps the kernel from its anchor to one of these.
static bool has_recorded_size(const char *text, const struct mapped_file *kernel, uint64_t anchor) {
    static const char *const ends[] = {"_etext", "_edata", "_end"};
    uint64_t size = kernel->extent.end_address - kernel->distinction.anchor_address, end;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (address_in(text, ends[i], &end) && end - anchor == size)
            return true;
    return false;
}

static const char *check_kernel(struct search *search, const char *text) {
    const struct mapped_file *kernel = recorded_kernel(search->binary->file->recording);
    uint64_t recorded = kernel ? kernel->distinction.anchor_address : 0, anchor;
    if (search->place == PLACE_GIVEN || search->place == PLACE_BY_BUILD_ID)
        return NULL;
    if (!recorded)
        return search->place == PLACE_SYMFS ? NULL
                                            : "nothing ties it to the recording; pass it as kallsyms=FILE";
    if (!anchor_in(text, kernel, &anchor))
        return "lacks the symbol at which the recorded kernel starts";
    if (!anchor)
        return without_addresses;
    if (anchor == recorded || search->place == PLACE_SYMFS || has_recorded_size(text, kernel, anchor))
        return NULL;
    return "is from another kernel or boot; if the kernel is the same, pass it as kallsyms=FILE";
}

static void search_certain(struct search *search) {
    const struct recording *recording = search->binary->file->recording;
    const struct mapped_file *kernel = recorded_kernel(recording);
    struct extent embedded = recording->embedded_kallsyms;
    search_given(search, search->binary->options->search.kallsyms);
    if (!search->found_at && embedded.size) {
        byte_vector *text = search->result;
        if (file_read_onto(embedded.file, embedded.offset, embedded.size, text) &&
            bytes_append(text, "", 1)) {
            text->count--;
            search->found_at = recording->path;
        }
        return;
    }
    if (recording->kcore_directory)
        search_under(search, recording->kcore_directory, "kallsyms");
    search_bundle(search, BUNDLED_KALLSYMS);
    if (kernel)
        search_build_id_cache(search, &kernel->build_id, "kallsyms");
}

static void search_likely(struct search *search) {
    const struct recording *recording = search->binary->file->recording;
    search_symfs(search, "/proc/kallsyms");
    search_beside_recording(search, "kallsyms");
    if (search->found_at || !ran_this_kernel(recording))
        return;
    const struct mapped_file *kernel = recorded_kernel(recording);
    search->place = kernel && kernel->build_id.size ? PLACE_BY_BUILD_ID : PLACE_RECORDED_PATH;
    search_under(search, "", "/proc/kallsyms");
}

const char *read_kallsyms(struct binary *binary, enum kallsyms_choice choice, byte_vector *text) {
    struct search search = {
        .binary = binary, .accept = accept_text, .check_text = check_kernel, .result = text};
    if (choice == KALLSYMS_CERTAIN)
        search_certain(&search);
    else if (binary->file->recording->has_processes)
        search_likely(&search);
    return search.found_at;
}

// kallsyms writes [snd_pcm] for snd-pcm.ko.
static bool is_module_tag(const char *tag, const char *path) {
    const char *name = path_base_name(path) + (path[0] == '[');
    for (tag++; *tag && *tag != ']'; tag++, name++)
        if (*tag != *name && !(*tag == '_' && *name == '-'))
            return false;
    return *name == ']' || starts_with(name, ".ko");
}

static enum symbol_binding binding_of(char letter) {
    if (tolower((unsigned char)letter) == 'w')
        return BINDING_WEAK;
    return islower((unsigned char)letter) ? BINDING_LOCAL : BINDING_GLOBAL;
}

// "ADDRESS TYPE NAME [MODULE]". Leaves `*module` NULL for the kernel's own symbols.
static bool parse_line(char *line, struct symbol *symbol, const char **module) {
    if (!take_hex(&line, &symbol->address) || !symbol->address || !*line || !isspace((unsigned char)line[1]))
        return false;
    int type = tolower((unsigned char)*line);
    symbol->type = type == 't' || type == 'w' ? SYMBOL_FUNCTION : SYMBOL_OBJECT;
    symbol->binding = (uint8_t)binding_of(*line);
    symbol->origin = ORIGIN_KALLSYMS;
    char *name = line + 1 + strspn(line + 1, " \t"), *end = name + strcspn(name, " \t");
    *module = strchr(end, '[');
    *end = 0;
    symbol->mangled_name = name;
    return type != 'a' && *name != '$';
}

static bool belongs_to(const struct mapped_file *file, const struct symbol *symbol, const char *module) {
    if (file->kind != FILE_MODULE)
        return !module || !file->recording->has_processes; // a memory dump may hold modules too
    return module && is_module_tag(module, file->exact_path) &&
           symbol->address - file->distinction.load_address <= MODULE_REACH;
}

// Such a copy still serves the kernel, which moves as a whole, but not the modules.
static bool is_from_other_boot(const char *text, const struct mapped_file *kernel) {
    uint64_t anchor;
    return kernel && kernel->distinction.anchor_address && address_in(text, kernel->anchor_symbol, &anchor) &&
           anchor != kernel->distinction.anchor_address;
}

static bool add_symbols(const struct mapped_file *file, char *text, struct symbol_table *table) {
    size_t first = table->symbols.count;
    uint64_t highest = 0;
    for (char *line; (line = take_line(&text));) {
        struct symbol symbol = {0};
        const char *module;
        if (file->kind == FILE_MODULE && !strchr(line, '['))
            continue;
        if (!parse_line(line, &symbol, &module) || !belongs_to(file, &symbol, module))
            continue;
        symbol.address -= file->distinction.load_address;
        highest = MAX(highest, symbol.address);
        if (!keep_going() || !symbol_table_add(table, symbol))
            return false;
    }
    for (size_t i = first; i < table->symbols.count; i++)
        table->symbols.items[i].end = highest + MIN(LAST_SYMBOL_REACH, UINT64_MAX - highest);
    return true;
}

const char *load_kallsyms(struct binary *binary, enum kallsyms_choice choice, struct symbol_table *table) {
    const struct mapped_file *file = binary->file;
    byte_vector text = {0};
    size_t count_before = table->symbols.count;
    const char *found_at = read_kallsyms(binary, choice, &text);
    char *lines = found_at ? (char *)text.items : NULL;
    if (lines && !(file->kind == FILE_MODULE && is_from_other_boot(lines, recorded_kernel(file->recording))))
        add_symbols(file, lines, table);
    vector_free(&text);
    if (table->symbols.count > count_before)
        return found_at;
    if (found_at && file->kind == FILE_KERNEL)
        binary_reject(binary, found_at, without_addresses);
    return NULL;
}
