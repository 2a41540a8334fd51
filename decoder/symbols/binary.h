// The file behind a set of mappings. Each part of it (location, symbols, lines, code, unwinding rules) loads
// on first use, once, whichever thread or process asks.
#pragma once

#include "decoder/base/once.h"
#include "decoder/recording/recording.h"
#include "decoder/symbols/symbol_table.h"

// Bytes of a file that are loaded at an address.
struct segment {
    uint64_t address, offset, size, memory_size;
    size_t section; // in a module, whose segments are its code sections
    bool executable;
};

// What the headers of an ELF file say.
struct elf_summary {
    uint16_t machine;
    bool is_32_bit, relocatable, is_position_independent;
    bool has_code, has_sections, has_symbol_table, has_dwarf, has_go_table;
    bool has_code_before_text; // a module, whose .text then lies an unknown way into its memory
    uint64_t text_address;     // 0 without such a section
    struct build_id build_id;
    VECTOR(struct segment) segments;
    char debug_link[256];
    uint32_t debug_link_crc;
};

// An ELF file that was checked and accepted.
struct elf_source {
    struct file *file; // NULL when none was found
    const char *found_at;
    struct elf_summary summary;
};

// How offsets in a mapping become ELF addresses where no segment says so.
struct placement {
    bool is_known;
    bool counts_from_mapping; // and not from the start of the file
    uint64_t shift;           // to add
};

// A mapped file with all that has been read of it.
struct binary {
    const struct mapped_file *file;
    const struct options *options;
    struct binaries *set;
    struct binary *named_by; // itself, or for a memory dump the kernel that vmlinux= or kallsyms= describes
    pthread_mutex_t lock;    // for `arena` and `rejected`
    struct arena arena;
    const char *rejected;
    atomic_bool had_failure; // perhaps because a file changed after it was found

    struct once located;
    struct elf_source image;
    uint64_t image_offset; // where the image starts in the mapped file, which may be an APK
    struct segment text;   // a program's largest code segment, with its offset in the mapped file
    struct placement placement;
    bool is_bytecode; // a dex file, which Android's runtime interprets

    struct once debug_located;
    struct elf_source debug;

    struct once symbols_loaded;
    struct symbol_table symbols;
    const char *symbols_found_at;
    uint64_t kernel_slide;

    struct once lines_opened;
    struct line_index *lines;
    atomic_bool lines_spoiled; // by a failure inside libdw; only a new binary can read them again

    struct once code_opened;
    struct code *code;

    struct once rules_opened;
    struct rule_book *rules;
    void (*free_rules)(struct rule_book *rules);
};

// All binaries of a trace.
struct binaries {
    const struct options *options;
    VECTOR(struct binary *) list;
    struct map by_key;
    struct map by_name; // what binaries_find has found, by the name's hash
    struct once java_names_read;
    struct java_names *java_names;
};

// Gives each of the recording's mapped files its binary. Opens nothing.
bool binaries_attach(struct binaries *binaries, struct recording *recording);
// False once a failure has left a binary unusable, so that the trace must be opened again.
bool binaries_are_sound(const struct binaries *binaries);
// By recorded path, base name or build id. NULL if there is none; fails if different builds fit.
struct binary *binaries_find(struct binaries *binaries, const char *name, const char *trace_path);
void binaries_free(struct binaries *binaries);

// Each returns false only on failure, not when there is nothing to find.
bool binary_locate(struct binary *binary);
bool binary_locate_debug(struct binary *binary);
bool binary_load_symbols(struct binary *binary);

// For a located binary: whether its ELF file was found by search, and no build id proves it right.
static inline bool binary_is_unverified(const struct binary *binary) {
    const struct mapped_file *file = binary->file;
    return binary->image.file && !file->build_id.size && !file->given_path && file->kind != FILE_VDSO &&
           file->recording->has_processes;
}

// `text` kept for as long as the binary; frees it. NULL stays NULL.
const char *binary_keep_text(struct binary *binary, char *text);
// `text` itself if it is printable or NULL, else a printable copy that the binary keeps.
const char *binary_printable(struct binary *binary, const char *text);
void binary_reject(struct binary *binary, const char *path, const char *reason);
const char *binary_rejections(struct binary *binary);
