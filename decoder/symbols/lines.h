// Source lines and inlining from DWARF. Each compilation unit is converted on first use into plain arrays,
// which threads then search without locks.
#pragma once

#include "decoder/symbols/place.h"

// Holds from its address up to the next row's.
struct line_row {
    uint64_t address;
    const char *file; // NULL where a sequence ends
    uint32_t line;    // 0 for code that belongs to no line
    uint16_t column, discriminator;
    bool is_statement;
};

// A function, or an inlined copy of one within `caller`.
struct scope {
    const char *mangled_name;
    _Atomic(const char *) name; // set by cached_name
    struct scope *caller;
    const char *call_file;
    uint32_t call_line, call_column;
};

// The rows of one unit.
struct line_rows {
    const struct line_row *items;
    size_t count;
};

// Demangled; NULL if it has none.
static inline const char *scope_name(struct binary *binary, struct scope *scope) {
    return cached_name(binary, scope->mangled_name, &scope->name);
}

// NULL when there is no line, or on failure.
const struct line_row *location_line(struct location location);
struct scope *location_scope(struct location location);

size_t binary_unit_count(struct binary *binary);
struct line_rows binary_unit_rows(struct binary *binary, size_t unit);

void line_index_free(struct line_index *index);
