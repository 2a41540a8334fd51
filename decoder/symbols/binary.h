// The file behind a set of mappings. Each part of it (location, symbols, lines, code) loads on first use,
// once, whichever thread or process asks.
#pragma once

#include "decoder/base/once.h"
#include "decoder/recording/recording.h"
#include "decoder/symbols/symbol_table.h"

struct segment {
    uint64_t address, offset, size, memory_size;
    size_t section; // in a module, whose segments are its code sections
    bool executable;
};

// What the headers of an ELF file say.
struct elf_summary {
    uint16_t machine;
    bool relocatable, has_code, has_symbol_table, has_dwarf;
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

struct binary {
    const struct mapped_file *file;
    const struct options *options;
    struct binary *named_by; // itself, or the vmlinux= file for a memory dump
    pthread_mutex_t lock;    // for `arena` and `rejected`
    struct arena arena;
    const char *rejected;

    struct once located, debug_located, symbols_loaded, lines_opened, code_opened;
    struct elf_source image, debug;
    uint64_t image_offset; // where the image starts in the mapped file, which may be an APK
    // Without segments to go by, an ELF address is the mapping's offset plus this.
    bool has_shift, shift_from_start;
    uint64_t shift;
    bool is_bytecode; // a dex file, which Android's runtime interprets
    struct symbol_table symbols;
    const char *symbols_found_at;
    uint64_t kernel_slide; // set with the symbols
    struct line_index *lines;
    atomic_bool lines_spoiled; // by a failure inside libdw; only a new binary can read them again
    struct code *code;
    atomic_bool had_failure; // perhaps because a file changed after it was found
};

struct binaries {
    const struct options *options;
    VECTOR(struct binary *) list;
    struct map by_key;
    struct map by_name; // what binaries_find has found, by the name's hash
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

// `text` kept for as long as the binary; frees it. NULL stays NULL.
const char *binary_keep_text(struct binary *binary, char *text);
void binary_reject(struct binary *binary, const char *path, const char *reason);
const char *binary_rejections(struct binary *binary);
