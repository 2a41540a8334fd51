// The types of one binary, converted from DWARF as they are needed. Everything here runs inside
// line_index_read, and returns NULL for what is not known.
#pragma once

#include "decoder/symbols/line_index.h"
#include "decoder/types/data_field.h"

enum type_kind { TYPE_SCALAR, TYPE_POINTER, TYPE_FUNCTION, TYPE_ARRAY, TYPE_AGGREGATE, TYPE_DECLARED };
enum { POINTER_SIZE = 8, MAX_TYPE_DEPTH = 32 };
// Sizes and offsets beyond this are taken for damage, which keeps arithmetic on them from overflowing.
#define MAX_OBJECT_SIZE ((int64_t)1 << 40)

// A member of an aggregate, a base class, or a variant of a Rust enum.
struct member {
    const char *name; // NULL for a base or an anonymous member
    struct type *type;
    int64_t offset, size; // the bytes that hold it
    uint32_t bit_offset, bit_size;
};

// Typedefs and qualifiers are seen through.
struct type {
    enum type_kind kind;
    Dwarf_Die die;
    const char *alias; // the typedef that names an anonymous aggregate
    const char *name;  // set by type_name
    int64_t size;
    struct type *target; // an array's element; else set by type_target
    bool has_target, has_members;
    struct member *members; // set by type_members
    size_t member_count;
};

// All that is known of one binary's types.
struct types {
    struct line_index *index;
    pthread_mutex_t lock; // taken before the index's, and guards the rest
    struct arena arena;
    struct map types_by_die, texts, fields;
    struct map analysed_functions; // by DIE
    struct map field_by_instruction, field_by_data_address;
    struct catalogue *catalogue;
    struct function *function; // the one being analysed
    // Here, not on the stack, so that leaving libdw early leaks nothing.
    byte_vector text;
    VECTOR(struct member) pending_members;
};

// type.c
// The type of a variable or member, or a function's result.
struct type *type_of(struct types *types, Dwarf_Die *owner);
struct type *type_from_die(struct types *types, Dwarf_Die *die);
// What a pointer points to, or a function returns.
struct type *type_target(struct types *types, struct type *type);
// Fills in the aggregate's members, and returns how many there are.
size_t type_members(struct types *types, struct type *type);
// Units each have their own copy of a type, so this goes by name and size.
bool types_are_same(struct types *types, struct type *a, struct type *b);
// Whether it ends in an array that runs on past its size.
bool type_is_open_ended(struct types *types, struct type *type);
bool die_number(Dwarf_Die *die, unsigned attribute, int64_t *number);
const char *die_name(Dwarf_Die *die);

// type_name.c. Equal names are the same pointer.
const char *type_name(struct types *types, struct type *type);
// Keeps a printable copy of `types->text`.
const char *types_keep_text(struct types *types);

// The bytes of an object that an instruction reaches: those at `offset`, or any whole number of strides away.
struct reach {
    struct type *type;
    int64_t offset, stride;
};

// field.c
// A pointer may step through an array of what it points to. This moves its reach to the first element.
struct reach reach_in_first_element(struct types *types, struct reach reach);
// `size` is the access's, or 1 if that is not known.
const struct data_field *reach_field(struct types *types, struct reach reach, int64_t size);
// The type of the one scalar or pointer that starts there.
struct type *reach_scalar(struct types *types, struct reach reach);
// Whether an object of type `inner` starts there.
bool reach_holds(struct types *types, struct reach reach, struct type *inner);
// Whether another offset lies in the same array, or just past it.
bool reach_shares_array(struct types *types, struct reach reach, int64_t other_offset);

// layout.c
bool type_list_layout(struct types *types, struct type *type, layout_rows *rows);
