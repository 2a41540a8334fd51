// The inside of lines.h, shared by the files that implement it.
#pragma once

#include "decoder/symbols/dwarf_file.h"
#include "decoder/symbols/go_table.h"
#include "decoder/symbols/lines.h"

// Where no code lies, in its low 32 bits too.
#define NO_CODE_ADDRESS 0x40000000ffffffff

// A compilation unit, whose rows and scopes are each converted on first use.
struct unit {
    Dwarf_Die die;
    atomic_bool has_rows, has_scopes;
    VECTOR(struct line_row) rows;
    VECTOR(struct scope *) scopes;
    struct intervals scope_ranges;
};

// A binary's debug information.
struct line_index {
    struct binary *binary;
    struct elf_file file, supplement_file;
    Dwarf *dwarf, *supplement;
    Elf_Data *line_section; // the copy that libdw reads
    const char *found_at, *supplement_found_at;
    struct go_table go; // used where there is no DWARF
    VECTOR(struct unit) units;
    struct intervals unit_ranges;
    pthread_mutex_t lock;           // libdw is not thread-safe; also guards what follows
    interval_vector pending_ranges; // here, not on the stack, so that leaving libdw early leaks nothing
    struct split_dwarf *split;
    void *types; // what decoder/types has worked out
    void (*free_types)(void *types);
    struct map paths;
    struct arena arena;
};

// dwarf_open.c
bool line_index_open(struct line_index *index);
// Whether a range is code that the linker kept; it parks the rest at or near address 0.
bool is_linked_code(const struct line_index *index, uint64_t address);
// These leave out what is not linked code.
bool add_code_range(const struct line_index *index, struct interval range, interval_vector *ranges);
bool add_die_ranges(const struct line_index *index, Dwarf_Die *die, uint32_t value, interval_vector *ranges);

// discarded_lines.c. Call it before libdw reads the unit's lines or files.
void move_discarded_lines(const struct line_index *index, struct unit *unit);

// lines.c
// NULL for a binary without DWARF, and on failure.
struct line_index *binary_line_index(struct binary *binary);
// Runs `work` with the index locked, and with libdw's exit on a shortage of memory turned into a failure.
bool line_index_read(struct line_index *index, bool (*work)(void *context), void *context);
// For such work. False for a unit that was split off, whose addresses libdw cannot look up here.
bool line_index_unit_die(struct line_index *index, size_t unit_number, Dwarf_Die *die);
const char *unit_path(struct line_index *index, struct unit *unit, const char *name);

// go_lines.c
bool list_go_units(struct line_index *index);
bool load_go_rows(struct line_index *index, struct unit *unit);

// scopes.c
bool unit_load_scopes(struct line_index *index, struct unit *unit);
