// The table of functions and lines that every Go program carries for its own stack traces, also when it is
// stripped. Go 1.16 and newer.
#pragma once

#include "decoder/base/reader.h"
#include "decoder/symbols/elf_file.h"

// The parts of a .gopclntab section. They last as long as its ELF file is open.
struct go_table {
    uint64_t function_count, text_address;
    unsigned instruction_unit; // what steps of the pc count in
    unsigned entry_size;       // of a function's address and of its offset
    struct reader names, unit_files, file_names, runs, functions;
};

// One function of the table.
struct go_function {
    uint64_t start, end;
    const char *name;
    uint32_t file_runs, line_runs; // offsets in `runs`
    uint32_t first_file;           // index in `unit_files`
};

// Reads a value that holds from one address to the next, such as a function's line numbers.
struct go_runs {
    struct reader rest;
    unsigned instruction_unit;
    bool has_started;
    int32_t value;
    uint64_t end; // of the addresses that have `value`
};

// False if there is none that can be read.
bool go_table_open(struct go_table *table, Elf *elf, const struct elf_summary *summary);
// False for a damaged entry.
bool go_table_function(const struct go_table *table, size_t index, struct go_function *function);
struct go_runs go_runs_start(const struct go_table *table, const struct go_function *function,
                             uint32_t offset);
// False after the last.
bool go_runs_next(struct go_runs *runs);
// NULL if the function has no such file.
const char *go_file_name(const struct go_table *table, const struct go_function *function, int32_t number);

bool load_go_symbols(Elf *elf, const struct elf_summary *summary, struct symbol_table *symbols);
