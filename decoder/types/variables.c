// Reads where DWARF says that a function's variables live, those of inlined functions included, and what
// its calls return.
#include "decoder/guard/library_guard.h"
#include "decoder/types/catalogue.h"
#include "decoder/types/function.h"

#include <dwarf.h>

enum { MAX_NESTING = 256, NO_HINT = 0, CONTRADICTION = 1 };

// A variable, or a piece of one, over some instructions.
struct residence {
    struct type *type;
    int64_t piece_offset;
    bool is_whole, is_home;
    uint32_t first, end;
};

// A pointer to an aggregate says more than one to a scalar, and a variable's own register more than a derived
// one.
static int strength_of(const struct hint *hint) {
    return 2 * value_is_in_aggregate(hint->value) + !hint->is_derived;
}

static uint32_t better_hint(struct function *function, uint32_t old, uint32_t fresh) {
    if (old == NO_HINT || old == CONTRADICTION)
        return old == NO_HINT ? fresh : old;
    const struct hint *a = &function->hints.items[old], *b = &function->hints.items[fresh];
    if (value_implies(function->types, a->value, b->value))
        return old;
    if (value_implies(function->types, b->value, a->value))
        return fresh;
    if (strength_of(a) != strength_of(b))
        return strength_of(a) > strength_of(b) ? old : fresh;
    bool matters =
        value_is_in_aggregate(a->value) && !types_are_same(function->types, a->value.type, b->value.type);
    return matters ? CONTRADICTION : old;
}

static void add_hint(struct function *function, const struct residence *residence, uint64_t number,
                     struct hint hint) {
    if (number >= GENERAL_REGISTERS || hint.value.base != BASE_OBJECT)
        return;
    if (!function_spend(function, residence->end - residence->first) || !vector_push(&function->hints, hint))
        return;
    uint32_t fresh = (uint32_t)function->hints.count - 1, last_old = NO_HINT, winner = fresh;
    for (uint32_t index = residence->first; index < residence->end; index++) {
        struct step *step = &function->steps.items[index];
        if (step->hints[number] != last_old) {
            last_old = step->hints[number];
            winner = better_hint(function, last_old, fresh);
        }
        step->hints[number] = winner;
        step->hinted_registers |= 1U << number;
    }
}

// The register plus `addend` is the variable's value. That may be a struct around a pointer, as iterators
// are.
static void add_in_register(struct function *function, const struct residence *residence, uint64_t number,
                            int64_t addend) {
    struct reach piece = {.type = residence->type, .offset = residence->piece_offset};
    struct value value = value_of_type(function->types, reach_scalar(function->types, piece));
    struct hint hint = {.value = value_add(value, value_constant(-addend)), .is_derived = addend != 0};
    add_hint(function, residence, number, hint);
}

// The register plus `addend` is the variable's address.
static void add_in_memory(struct function *function, const struct residence *residence, uint8_t base,
                          int64_t addend) {
    if (!residence->is_whole)
        return;
    struct frame_variable variable = {.type = residence->type,
                                      .offset = addend,
                                      .base = base,
                                      .is_home = residence->is_home,
                                      .first = residence->first,
                                      .end = residence->end};
    if (base >= FRAME_POINTER) {
        (void)vector_push(&function->frame_variables, variable);
    } else if (residence->type->kind == TYPE_AGGREGATE) {
        struct value object = {.base = BASE_OBJECT, .type = residence->type, .offset = -addend};
        add_hint(function, residence, base, (struct hint){.value = object, .is_derived = addend != 0});
    }
}

static void add_simple_location(struct function *function, const struct residence *residence,
                                const Dwarf_Op *operations, size_t count) {
    if (count == 0)
        return;
    unsigned atom = operations->atom;
    int64_t addend = (int64_t)operations->number;
    bool is_relative = atom >= DW_OP_breg0 && atom <= DW_OP_breg31;
    if (count == 1 && atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
        add_in_register(function, residence, atom - DW_OP_reg0, 0);
    else if (addend < -MAX_OBJECT_SIZE || addend > MAX_OBJECT_SIZE)
        return;
    else if (count == 2 && is_relative && operations[1].atom == DW_OP_stack_value)
        add_in_register(function, residence, atom - DW_OP_breg0, addend);
    else if (count == 1 && is_relative)
        add_in_memory(function, residence, (uint8_t)(atom - DW_OP_breg0), addend);
    else if (count == 1 && atom == DW_OP_fbreg)
        add_in_memory(function, residence, FRAME_BASE, addend);
}

static void add_location(struct function *function, struct residence residence, const Dwarf_Op *operations,
                         size_t count) {
    size_t start = 0;
    for (size_t i = 0; i < count; i++) {
        if (operations[i].atom == DW_OP_bit_piece)
            return;
        if (operations[i].atom != DW_OP_piece)
            continue;
        if (operations[i].number == POINTER_SIZE)
            add_simple_location(function, &residence, operations + start, i - start);
        residence.piece_offset += (int64_t)MIN(operations[i].number, UINT16_MAX);
        start = i + 1;
    }
    residence.is_whole = true;
    if (start == 0)
        add_simple_location(function, &residence, operations, count);
}

static void add_over(struct function *function, struct residence residence, uint64_t start, uint64_t end,
                     const Dwarf_Op *operations, size_t count) {
    residence.first = function_step_from(function, start);
    residence.end = function_step_from(function, end);
    if (function_spend(function, 1) && residence.first < residence.end)
        add_location(function, residence, operations, count);
}

// A variable with one location has it throughout its scope.
static void add_variable(struct function *function, Dwarf_Die *variable, Dwarf_Die *scope) {
    Dwarf_Attribute location;
    if (!dwarf_attr(variable, DW_AT_location, &location))
        return;
    struct residence residence = {.type = type_of(function->types, variable)};
    if (!residence.type || !library_may(LIBDW_READ_ENTRIES))
        return;
    Dwarf_Op *operations;
    size_t count;
    Dwarf_Addr base, start, end;
    residence.is_home = dwarf_getlocation(&location, &operations, &count) == 0;
    if (residence.is_home) {
        for (ptrdiff_t next = 0; (next = dwarf_ranges(scope, next, &base, &start, &end)) > 0;)
            add_over(function, residence, start, end, operations, count);
        return;
    }
    for (ptrdiff_t next = 0;
         (next = dwarf_getlocations(&location, next, &base, &start, &end, &operations, &count)) > 0;)
        add_over(function, residence, start, end, operations, count);
}

static void set_callee(struct function *function, struct step *call, Dwarf_Die *callee) {
    call->has_callee = true;
    call->result_type = type_of(function->types, callee);
    call->never_returns = dwarf_hasattr_integrate(callee, DW_AT_noreturn);
}

// Call sites also name callees in other binaries.
static void add_call_site(struct function *function, Dwarf_Die *site) {
    bool is_standard = dwarf_tag(site) == DW_TAG_call_site;
    Dwarf_Attribute attribute;
    Dwarf_Addr after;
    Dwarf_Die callee;
    if (dwarf_formaddr(dwarf_attr(site, is_standard ? DW_AT_call_return_pc : DW_AT_low_pc, &attribute),
                       &after) != 0)
        return;
    uint32_t call = function_step_at(function, after - 4);
    unsigned origin = is_standard ? DW_AT_call_origin : DW_AT_abstract_origin;
    if (call != NO_INSTRUCTION && dwarf_formref_die(dwarf_attr(site, origin, &attribute), &callee))
        set_callee(function, &function->steps.items[call], &callee);
}

static void read_scope(struct function *function, Dwarf_Die *scope, int depth) {
    Dwarf_Die die;
    if (depth > MAX_NESTING || dwarf_child(scope, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            add_variable(function, &die, scope);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            read_scope(function, &die, depth + 1);
        else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
            add_call_site(function, &die);
    } while (function_spend(function, 1) && dwarf_siblingof(&die, &die) == 0);
}

// A module's calls are not linked yet, and point at themselves.
static void find_other_callees(struct function *function) {
    FOR_EACH (step, &function->steps) {
        uint64_t target = (uint64_t)step->operation.constant;
        Dwarf_Die callee;
        if (step->operation.kind != DO_CALL || step->has_callee || target == step->address)
            continue;
        if (catalogue_function(function->types, target, &callee))
            set_callee(function, step, &callee);
    }
}

// A compiler's locations can be stale. One that has the code read a byte or two of a pointer is not believed.
static void drop_implausible_hints(struct function *function) {
    FOR_EACH (step, &function->steps) {
        const struct operation *access = &step->operation;
        bool is_narrow = access->kind == DO_ACCESS && access->size <= 2 && access->second == ZERO_REGISTER;
        if (!is_narrow || access->write_back != NO_WRITE_BACK ||
            !(step->hinted_registers >> access->first & 1))
            continue;
        struct value *value = &function->hints.items[step->hints[access->first]].value;
        if (!value_is_in_aggregate(*value))
            continue;
        struct reach word = {.type = value->type,
                             .offset = (value->offset + access->constant) & -POINTER_SIZE};
        const struct type *scalar = reach_scalar(function->types, word);
        if (scalar && scalar->kind == TYPE_POINTER)
            *value = value_unknown();
    }
}

static uint8_t frame_base_of(Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(function, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1)
        return ZERO_REGISTER;
    if (operations->atom == DW_OP_call_frame_cfa)
        return ENTRY_STACK_POINTER;
    bool is_register = operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31;
    return is_register ? (uint8_t)(operations->atom - DW_OP_reg0) : ZERO_REGISTER;
}

bool function_read_variables(struct function *function) {
    struct hint none = {.value = value_unknown()};
    while (function->hints.count <= CONTRADICTION)
        if (!vector_push(&function->hints, none))
            return false;
    function->frame_base = frame_base_of(&function->die);
    read_scope(function, &function->die, 0);
    drop_implausible_hints(function);
    find_other_callees(function);
    return function_spend(function, 0);
}
