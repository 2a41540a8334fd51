// The type and field that a memory access touches, from DWARF. A wrong field is worse than none, so whatever
// is in doubt is not known.
#pragma once

#include "decoder/resolve/resolver.h"

// Its strings live as long as the binary.
struct data_field {
    const char *type; // the outermost that is known, without array bounds; NULL if none is
    const char *name; // like "tally.bytes" or, where members overlap, "low|high"; NULL outside an aggregate
    int64_t offset;   // of that field within the type; -1 without a field
};

extern const struct data_field unknown_data_field;

// One memory access.
struct data_access {
    const struct who *who;
    int64_t moment;
    struct place instruction;
    uint64_t address;
    bool has_address;
};

// These never return NULL, and any thread may call them. Each answer is worked out once per binary.
// `*cache` starts as NULL, belongs to one thread at a time, and is released with free().
struct data_field_cache;
const struct data_field *data_field_of(struct data_field_cache **cache, const struct data_access *access);
// The same place as data_location_at finds.
struct location data_location_of(struct data_field_cache **cache, const struct data_access *access);

// A member of a struct, class or union. Those of its bases and anonymous members count as its own.
struct layout_row {
    const char *type, *name, *member_type;
    uint64_t type_size, offset, size;
    uint32_t bit_offset, bit_size; // of a bit field, from `offset`; else 0
};

typedef VECTOR(struct layout_row) layout_rows;

// Appends the members of the type, if the binary defines it. Fails if different types have that name.
bool binary_type_layout(struct binary *binary, const char *type_name, layout_rows *rows);
