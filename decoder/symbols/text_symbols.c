// Symbols from text: kallsyms, and the map files of JIT compilers.
#include "decoder/base/cancellation.h"
#include "decoder/symbols/loaders.h"
#include "decoder/symbols/search.h"

#include <ctype.h>
#include <stdio.h>

#define MAX_TEXT_SIZE (1024 * MIB)
#define LAST_SYMBOL_REACH (4 * KIB)
#define MODULE_REACH (64 * MIB)

static const char *accept_text(struct search *search, struct file *file, const char *path) {
    (void)path;
    if (!file_read_all(file, MAX_TEXT_SIZE, search->result))
        return "unreadable";
    file_close(file);
    return NULL;
}

// Cuts the next line out of `*text`, without a byte order mark or white space around it.
static char *take_line(char **text) {
    if (starts_with(*text, "\xef\xbb\xbf"))
        *text += 3;
    char *line = *text + strspn(*text, " \t\r\n"), *end = line + strcspn(line, "\r\n");
    if (!*line)
        return NULL;
    *text = end + (*end != 0);
    while (end[-1] == ' ' || end[-1] == '\t')
        end--;
    *end = 0;
    return line;
}

static bool take_hex(char **line, uint64_t *value) {
    char *start = *line;
    *value = strtoull(start, line, 16);
    size_t blanks = strspn(*line, " \t");
    *line += blanks;
    return blanks && isxdigit((unsigned char)*start);
}

static bool report_empty(struct binary *binary, const char *path, const char *reason) {
    if (binary->symbols.symbols.count)
        binary->symbols_found_at = path;
    else if (path && reason)
        binary_reject(binary, path, reason);
    return !failed();
}

bool load_jit_map(struct binary *binary) {
    byte_vector text = {0};
    struct search search = {.binary = binary, .accept = accept_text, .result = &text};
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", binary->file->distinction.pid);
    search_symfs(&search, path);
    search_beside_recording(&search, path);
    search_under(&search, "", path);
    for (char *rest = (char *)text.items, *line; search.found_at && !failed() && (line = take_line(&rest));) {
        struct symbol symbol = {.origin = ORIGIN_JIT_MAP};
        if (take_hex(&line, &symbol.address) && take_hex(&line, &symbol.size) &&
            (symbol.mangled_name = line) && keep_going())
            symbol_table_add(&binary->symbols, symbol, SIZE_MAX);
    }
    vector_free(&text);
    return report_empty(binary, search.found_at, "has no lines of the form START SIZE NAME, in hexadecimal");
}

static bool is_running_kernel(const struct build_id *recorded) {
    const char *why_not;
    struct file *notes = recorded->size ? file_try_open("/sys/kernel/notes", &why_not) : NULL;
    byte_vector bytes = {0};
    struct build_id running;
    bool same = notes && file_read_all(notes, MIB, &bytes) &&
                build_id_from_notes(bytes.items, bytes.count, &running) &&
                build_ids_match(&running, recorded);
    vector_free(&bytes);
    file_close(notes);
    return same;
}

static const struct mapped_file *kernel_of(const struct binary *binary) {
    FOR_EACH (file, &binary->file->recording->mapped_files)
        if ((*file)->kind == FILE_KERNEL && binary->file->kind != FILE_KERNEL)
            return *file;
    return binary->file;
}

static const char *read_kallsyms(struct binary *binary, byte_vector *text) {
    const struct recording *recording = binary->file->recording;
    const struct build_id *id = &kernel_of(binary)->build_id;
    struct search search = {.binary = binary, .accept = accept_text, .result = text};
    struct extent embedded = recording->embedded_kallsyms;
    if (binary->options->search.kallsyms)
        search_under(&search, "", binary->options->search.kallsyms);
    if (!search.found_at && embedded.size)
        return file_read_onto(embedded.file, embedded.offset, embedded.size, text) &&
                       bytes_append(text, "", 1)
                   ? recording->path
                   : NULL;
    if (recording->kcore_directory)
        search_under(&search, recording->kcore_directory, "kallsyms");
    search_symfs(&search, "/proc/kallsyms");
    search_build_id_cache(&search, id, "kallsyms");
    search_beside_recording(&search, "kallsyms");
    if (!search.found_at && is_running_kernel(id))
        search_under(&search, "", "/proc/kallsyms");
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

// "ADDRESS TYPE NAME [MODULE]". Leaves `*module` NULL for the kernel's own symbols.
static bool parse_kallsyms_line(char *line, struct symbol *symbol, const char **module) {
    if (!take_hex(&line, &symbol->address) || !symbol->address || !*line || !isspace((unsigned char)line[1]))
        return false;
    int type = tolower((unsigned char)*line);
    symbol->type = type == 't' || type == 'w' ? SYMBOL_FUNCTION : SYMBOL_OBJECT;
    symbol->binding = type == 'w' ? BINDING_WEAK : type == *line ? BINDING_LOCAL : BINDING_GLOBAL;
    symbol->origin = ORIGIN_KALLSYMS;
    char *name = line + 1 + strspn(line + 1, " \t"), *end = name + strcspn(name, " \t");
    *module = strchr(end, '[');
    *end = 0;
    symbol->mangled_name = name;
    return type != 'a' && *name != '$';
}

// A copy from another boot serves the kernel, which moves as a whole, but not the modules.
static bool parse_kallsyms(struct binary *binary, char *text) {
    const struct mapped_file *file = binary->file, *kernel = kernel_of(binary);
    bool is_module = file->kind == FILE_MODULE;
    for (char *line; (line = take_line(&text)) && keep_going();) {
        struct symbol symbol = {0};
        const char *module;
        if (!parse_kallsyms_line(line, &symbol, &module))
            continue;
        if (is_module && !module && kernel->anchor_symbol && kernel->distinction.anchor_address &&
            strcmp(symbol.mangled_name, kernel->anchor_symbol) == 0 &&
            symbol.address != kernel->distinction.anchor_address) {
            binary->symbols.symbols.count = 0;
            return true;
        }
        if (is_module ? !module || !is_module_tag(module, file->path) ||
                            symbol.address - file->distinction.load_address > MODULE_REACH
                      : module != NULL)
            continue;
        symbol.address -= is_module ? file->distinction.load_address - binary->shift : 0;
        symbol.end = UINT64_MAX;
        if (!symbol_table_add(&binary->symbols, symbol, SIZE_MAX))
            return false;
    }
    return !failed();
}

static void limit_last_symbols(struct symbol_table *table) {
    uint64_t highest = 0;
    FOR_EACH (symbol, &table->symbols)
        highest = MAX(highest, symbol->address);
    FOR_EACH (symbol, &table->symbols)
        symbol->end = highest + MIN(LAST_SYMBOL_REACH, UINT64_MAX - highest);
}

bool load_kallsyms(struct binary *binary) {
    byte_vector text = {0};
    const char *path = read_kallsyms(binary, &text);
    if (path && parse_kallsyms(binary, (char *)text.items))
        limit_last_symbols(&binary->symbols);
    vector_free(&text);
    return report_empty(binary, path,
                        binary->file->kind == FILE_KERNEL ? "has no addresses; copy /proc/kallsyms as root"
                                                          : NULL);
}
