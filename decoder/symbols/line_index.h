// The inside of lines.h, shared by the files that implement it.
#pragma once

#include "decoder/symbols/elf_file.h"
#include "decoder/symbols/lines.h"

#include <elfutils/libdw.h>

// Where no code lies, in its low 32 bits too.
#define NO_CODE_ADDRESS 0x40000000ffffffff

struct unit {
    Dwarf_Die die;
    atomic_bool has_rows, has_scopes;
    VECTOR(struct line_row) rows;
    VECTOR(struct scope *) scopes;
    struct intervals scope_ranges;
};

struct line_index {
    struct binary *binary;
    struct elf_file file, supplement_file;
    Dwarf *dwarf, *supplement;
    Elf_Data *line_section; // the copy that libdw reads
    VECTOR(struct unit) units;
    struct intervals unit_ranges;
    pthread_mutex_t lock;           // libdw is not thread-safe; also guards what follows
    interval_vector pending_ranges; // here, not on the stack, so that leaving libdw early leaks nothing
    struct map paths;
    struct arena arena;
};

// dwarf_open.c
bool line_index_open(struct line_index *index);
// Runs `work`, turning libdw's exit on a shortage of memory into a failure.
bool with_dwarf(struct line_index *index, bool (*work)(struct line_index *index, struct unit *unit),
                struct unit *unit);
// Whether a range is code that the linker kept; it parks the rest at or near address 0.
bool is_linked_code(const struct line_index *index, uint64_t address);
bool add_die_ranges(const struct line_index *index, Dwarf_Die *die, uint32_t value, interval_vector *ranges);

// discarded_lines.c. Call it before libdw reads the unit's lines or files.
void move_discarded_lines(const struct line_index *index, struct unit *unit);

// lines.c
const char *unit_path(struct line_index *index, struct unit *unit, const char *name);

// scopes.c
bool unit_load_scopes(struct line_index *index, struct unit *unit);
