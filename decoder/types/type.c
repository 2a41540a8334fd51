#include "decoder/guard/library_guard.h"
#include "decoder/types/catalogue.h"

#include <dwarf.h>

enum { MAX_MEMBERS = 65536, MAX_DIMENSIONS = 16 };

static struct type *convert(struct types *types, Dwarf_Die *die, int depth);

bool die_number(Dwarf_Die *die, unsigned attribute, int64_t *number) {
    Dwarf_Attribute found;
    Dwarf_Word value;
    if (!dwarf_attr(die, attribute, &found) || dwarf_formudata(&found, &value) != 0)
        return false;
    if ((int64_t)value > MAX_OBJECT_SIZE || (int64_t)value < -MAX_OBJECT_SIZE)
        return false;
    *number = (int64_t)value;
    return true;
}

const char *die_name(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &attribute));
}

static struct type *convert_reference(struct types *types, Dwarf_Die *owner, unsigned name, int depth) {
    Dwarf_Attribute attribute;
    Dwarf_Die die;
    if (!dwarf_formref_die(dwarf_attr_integrate(owner, name, &attribute), &die))
        return NULL;
    return convert(types, &die, depth + 1);
}

static struct type *new_type(struct types *types, struct type content) {
    struct type *type = ARENA_NEW(&types->arena, struct type);
    if (type)
        *type = content;
    return type;
}

static struct type *sized_type(struct types *types, Dwarf_Die *die, enum type_kind kind, int64_t usual_size) {
    int64_t size = usual_size;
    die_number(die, DW_AT_byte_size, &size);
    return new_type(types, (struct type){.kind = kind, .die = *die, .size = MAX(size, 0)});
}

// 0 if it is not known.
static int64_t length_of(Dwarf_Die *subrange) {
    int64_t length = 0;
    if (!die_number(subrange, DW_AT_count, &length) && die_number(subrange, DW_AT_upper_bound, &length))
        length++;
    return MAX(length, 0);
}

// An array of several dimensions is taken as one of all its elements.
static struct type *convert_array(struct types *types, Dwarf_Die *die, int depth) {
    struct type *element = convert_reference(types, die, DW_AT_type, depth);
    if (!element || element->size == 0)
        return NULL;
    int64_t size = element->size;
    Dwarf_Die subrange;
    int status = dwarf_child(die, &subrange);
    for (int i = 0; status == 0 && i < MAX_DIMENSIONS; i++, status = dwarf_siblingof(&subrange, &subrange))
        if (__builtin_mul_overflow(size, length_of(&subrange), &size) || size > MAX_OBJECT_SIZE)
            return NULL;
    if (element->kind == TYPE_ARRAY)
        element = element->target;
    return new_type(types, (struct type){.kind = TYPE_ARRAY, .die = *die, .size = size, .target = element});
}

// Another unit may define what this one only declares.
static struct type *convert_aggregate(struct types *types, Dwarf_Die *die, int depth) {
    if (dwarf_hasattr(die, DW_AT_signature))
        return convert_reference(types, die, DW_AT_signature, depth);
    if (!dwarf_hasattr(die, DW_AT_declaration))
        return sized_type(types, die, TYPE_AGGREGATE, 0);
    struct type *declared = sized_type(types, die, TYPE_DECLARED, 0);
    const char *name = declared ? type_name(types, declared) : NULL;
    bool is_ambiguous = false;
    struct type *defined = name ? catalogue_aggregate(types, name, true, &is_ambiguous) : NULL;
    return defined ? defined : declared;
}

static struct type *convert_typedef(struct types *types, Dwarf_Die *die, int depth) {
    struct type *type = convert_reference(types, die, DW_AT_type, depth);
    if (!type || type->kind != TYPE_AGGREGATE || type->alias || die_name(&type->die))
        return type;
    return new_type(
        types,
        (struct type){.kind = TYPE_AGGREGATE, .die = type->die, .alias = die_name(die), .size = type->size});
}

static struct type *convert_afresh(struct types *types, Dwarf_Die *die, int depth) {
    switch (dwarf_tag(die)) {
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type: return sized_type(types, die, TYPE_SCALAR, 0);
    case DW_TAG_ptr_to_member_type: return sized_type(types, die, TYPE_SCALAR, POINTER_SIZE);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type: return sized_type(types, die, TYPE_POINTER, POINTER_SIZE);
    case DW_TAG_subroutine_type: return sized_type(types, die, TYPE_FUNCTION, 0);
    case DW_TAG_array_type: return convert_array(types, die, depth);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type: return convert_aggregate(types, die, depth);
    case DW_TAG_typedef: return convert_typedef(types, die, depth);
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type: return convert_reference(types, die, DW_AT_type, depth);
    default: return NULL;
    }
}

static struct type *convert(struct types *types, Dwarf_Die *die, int depth) {
    struct type *type = map_get(&types->types_by_die, (uintptr_t)die->addr);
    if (type || depth > MAX_TYPE_DEPTH || failed() || !library_may(LIBDW_READ_ENTRIES))
        return type;
    type = convert_afresh(types, die, depth);
    return type && !failed() && map_put(&types->types_by_die, (uintptr_t)die->addr, type) ? type : NULL;
}

struct type *type_from_die(struct types *types, Dwarf_Die *die) {
    return convert(types, die, 0);
}

struct type *type_of(struct types *types, Dwarf_Die *owner) {
    return convert_reference(types, owner, DW_AT_type, 0);
}

struct type *type_target(struct types *types, struct type *type) {
    if (!type->has_target && type->kind != TYPE_ARRAY) {
        type->target = type_of(types, &type->die);
        type->has_target = !failed();
    }
    return type->target;
}

// False for a virtual base, whose place only the running program knows.
static bool read_member_offset(Dwarf_Die *die, int64_t *offset) {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
        return true;
    if (dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1)
        return false;
    *offset = (int64_t)MIN(operations->number, (uint64_t)MAX_OBJECT_SIZE);
    return operations->atom == DW_OP_plus_uconst;
}

// Before DWARF 4, bits were counted from the top of a storage unit.
static bool place_bit_field(Dwarf_Die *die, int64_t bits, struct member *member) {
    int64_t first = member->offset * 8, from_top = 0, unit = member->size;
    if (!die_number(die, DW_AT_data_bit_offset, &first) && die_number(die, DW_AT_bit_offset, &from_top)) {
        die_number(die, DW_AT_byte_size, &unit);
        first += unit * 8 - from_top - bits;
    }
    member->offset = first / 8;
    member->bit_offset = (uint32_t)(first % 8);
    member->bit_size = (uint32_t)bits;
    member->size = (first % 8 + bits + 7) / 8;
    return first >= 0 && bits > 0;
}

static void add_member(struct types *types, Dwarf_Die *die) {
    bool is_static = dwarf_hasattr(die, DW_AT_declaration);
    struct member member = {.name = die_name(die), .type = is_static ? NULL : type_of(types, die)};
    if (!member.type || !read_member_offset(die, &member.offset))
        return;
    member.size = member.type->size;
    int64_t bits = 0;
    if (!die_number(die, DW_AT_bit_size, &bits) || place_bit_field(die, bits, &member))
        (void)vector_push(&types->pending_members, member);
}

// A Rust enum's variants overlap like a union's members. Its tag, which has no name, is left out.
static void add_members(struct types *types, Dwarf_Die *parent, int depth) {
    Dwarf_Die die;
    if (depth > MAX_TYPE_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    bool has_variants = dwarf_tag(parent) == DW_TAG_variant_part;
    do {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_member && !has_variants) || tag == DW_TAG_inheritance)
            add_member(types, &die);
        else if (tag == DW_TAG_variant_part || tag == DW_TAG_variant)
            add_members(types, &die, depth + 1);
    } while (!failed() && types->pending_members.count < MAX_MEMBERS && dwarf_siblingof(&die, &die) == 0);
}

size_t type_members(struct types *types, struct type *type) {
    if (type->has_members || type->kind != TYPE_AGGREGATE)
        return type->member_count;
    // Converting a member's type does not list any members, so the pending ones are all this type's.
    types->pending_members.count = 0;
    add_members(types, &type->die, 0);
    size_t count = types->pending_members.count;
    type->members = count ? arena_allocate(&types->arena, count * sizeof *type->members) : NULL;
    if (failed())
        return 0;
    if (type->members)
        memcpy(type->members, types->pending_members.items, count * sizeof *type->members);
    type->member_count = count;
    type->has_members = true;
    return count;
}

bool types_are_same(struct types *types, struct type *a, struct type *b) {
    if (a == b)
        return true;
    return a->kind == b->kind && a->size == b->size && type_name(types, a) == type_name(types, b);
}

// Old C writes such an array with one element.
bool type_is_open_ended(struct types *types, struct type *type) {
    for (int depth = 0; depth < MAX_TYPE_DEPTH && type_members(types, type); depth++)
        type = type->members[type->member_count - 1].type;
    return type->kind == TYPE_ARRAY && type->size <= type->target->size;
}
