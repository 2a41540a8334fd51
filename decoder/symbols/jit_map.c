// The map files in which JIT compilers list their code.
#include "decoder/base/cancellation.h"
#include "decoder/symbols/loaders.h"
#include "decoder/symbols/text_lines.h"
#include "decoder/symbols/this_machine.h"

#include <stdio.h>

// Another machine's process is not the one that has that id here.
static const char *check_origin(struct search *search, const char *text) {
    (void)text;
    bool is_stray =
        search->place == PLACE_RECORDED_PATH && is_from_other_host(search->binary->file->recording);
    return is_stray ? "the recording is from another host" : NULL;
}

static const char *read_map(struct binary *binary, byte_vector *text) {
    struct search search = {
        .binary = binary, .accept = accept_text, .check_text = check_origin, .result = text};
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", binary->file->distinction.pid);
    search_bundle(&search, BUNDLED_JIT_MAP);
    search_symfs(&search, path);
    search_beside_recording(&search, path);
    search_recorded_path(&search, path);
    return search.found_at;
}

// "START SIZE NAME"
static bool add_entry(struct symbol_table *table, char *line) {
    struct symbol symbol = {.origin = ORIGIN_JIT_MAP};
    if (!take_hex(&line, &symbol.address) || !take_hex(&line, &symbol.size))
        return true;
    symbol.mangled_name = line;
    return symbol_table_add(table, symbol);
}

bool load_jit_map(struct binary *binary) {
    byte_vector text = {0};
    const char *found_at = read_map(binary, &text);
    char *rest = (char *)text.items;
    for (char *line; found_at && (line = take_line(&rest));)
        if (!keep_going() || !add_entry(&binary->symbols, line))
            break;
    vector_free(&text);
    if (binary->symbols.symbols.count)
        binary->symbols_found_at = found_at;
    else if (found_at)
        binary_reject(binary, found_at, "has no lines of the form START SIZE NAME, in hexadecimal");
    return !failed();
}
