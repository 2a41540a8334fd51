// What one instruction does to what is known, and which field it touches.
#include "decoder/types/catalogue.h"
#include "decoder/types/function.h"

enum {
    LAST_ARGUMENT_REGISTER = 8,
    FIRST_CALLEE_SAVED_REGISTER = 19,
    CALLER_SAVED_REGISTERS = 0x7ffff | 1 << LINK_REGISTER
};
// A callee is taken to write this many bytes of a nameless temporary whose address it gets.
enum { TEMPORARY_SIZE = 128 };
// Where a realigned frame is taken to lie, clear of the frame above it.
#define REALIGNED_FRAME_DISTANCE ((int64_t)1 << 32)

// The variable's declaration counts for more than the flow, unless the flow already implies it.
static struct value apply_hint(struct types *types, struct value known, const struct hint *hint) {
    bool is_fixed = known.base == BASE_STACK || known.base == BASE_IMAGE || value_is_constant(known);
    if (is_fixed || values_are_equal(&known, &hint->value))
        return known;
    if (known.base != BASE_OBJECT || hint->value.base != BASE_OBJECT)
        return hint->value;
    if (value_is_in_aggregate(known) && (hint->is_derived || !value_is_in_aggregate(hint->value)))
        return known;
    return value_implies(types, known, hint->value) ? known : hint->value;
}

void state_apply_hints(struct function *function, struct state *state, uint32_t index) {
    const struct step *step = &function->steps.items[index];
    for (uint32_t left = step->hinted_registers; left; left &= left - 1) {
        int number = __builtin_ctz(left);
        const struct hint *hint = &function->hints.items[step->hints[number]];
        state->registers[number] = apply_hint(function->types, state->registers[number], hint);
    }
}

// A prologue moves the stack pointer in steps, and variables are placed from where it ends up.
static bool find_frame_variable(const struct function *function, const struct state *state,
                                const struct frame_variable *variable, int64_t *start) {
    uint8_t base = variable->base == FRAME_BASE ? function->frame_base : variable->base;
    *start = variable->offset;
    if (base == ENTRY_STACK_POINTER)
        return true;
    struct value value = state->registers[base];
    bool is_final = base == STACK_POINTER && variable->is_home;
    *start += is_final ? function->lowest_stack_offset : value.offset;
    return value.base == BASE_STACK && value.stride == 0;
}

// The variable at a place in the frame. Its type is NULL if there is none, or different ones share the place.
static struct reach reach_in_frame(struct function *function, const struct state *state, uint32_t step,
                                   struct value address, bool *is_home) {
    struct reach found = {0};
    function->work += function->frame_variables.count / 4;
    FOR_EACH (variable, &function->frame_variables) {
        int64_t start;
        if (step < variable->first || step >= variable->end ||
            !find_frame_variable(function, state, variable, &start))
            continue;
        struct reach reach = {
            .type = variable->type, .offset = address.offset - start, .stride = address.stride};
        if (reach.offset < 0 || reach.offset >= variable->type->size)
            continue;
        *is_home |= variable->is_home;
        struct reach larger = found.type && found.type->size >= reach.type->size ? found : reach;
        struct reach smaller = larger.type == reach.type && found.type ? found : reach;
        struct reach start_of_smaller = {.type = larger.type, .offset = larger.offset - smaller.offset};
        if (found.type && !reach_holds(function->types, start_of_smaller, smaller.type))
            return (struct reach){0};
        found = larger;
    }
    return found;
}

static struct reach reach_of(struct function *function, const struct state *state, uint32_t step,
                             struct value address) {
    struct types *types = function->types;
    bool is_home = false;
    if (address.base == BASE_STACK)
        return reach_in_frame(function, state, step, address, &is_home);
    if (address.base == BASE_OBJECT)
        return reach_in_first_element(
            types, (struct reach){.type = address.type, .offset = address.offset, .stride = address.stride});
    if (address.base != BASE_IMAGE)
        return (struct reach){0};
    struct reach reach = catalogue_variable(types, (uint64_t)address.offset, false);
    reach.stride = address.stride;
    return reach;
}

static struct value displacement_of(const struct state *state, const struct operation *operation) {
    struct value scaled = value_scale(state->registers[operation->second], operation->factor);
    return value_add(scaled, value_constant(operation->constant));
}

static struct value address_of(const struct state *state, const struct operation *operation,
                               struct value base) {
    return operation->write_back == WRITE_BACK_AFTER ? base
                                                     : value_add(base, displacement_of(state, operation));
}

// A temporary in the frame has no variable, but an inlined function's pointer to it may give its type.
static struct reach reach_of_access(struct function *function, const struct state *state, uint32_t index,
                                    int64_t shift) {
    const struct step *step = &function->steps.items[index];
    const struct operation *operation = &step->operation;
    struct value address = address_of(state, operation, state->registers[operation->first]);
    struct reach reach = reach_of(function, state, index, value_add(address, value_constant(shift)));
    if (reach.type || !(step->hinted_registers >> operation->first & 1))
        return reach;
    address = address_of(state, operation, function->hints.items[step->hints[operation->first]].value);
    return reach_of(function, state, index, value_add(address, value_constant(shift)));
}

const struct data_field *state_field(struct function *function, const struct state *state, uint32_t index) {
    const struct operation *operation = &function->steps.items[index].operation;
    struct reach reach = reach_of_access(function, state, index, 0);
    if (!reach.type)
        return NULL;
    // A wider access through a pointer to a scalar is a cast or a copy, so the pointer says little.
    bool is_scalar = reach.type->kind != TYPE_AGGREGATE && reach.type->kind != TYPE_ARRAY;
    if (is_scalar && operation->size > reach.type->size && reach.type->size == 1)
        return NULL;
    const struct type *scalar = reach_scalar(function->types, reach);
    bool takes_part_of_pointer = scalar && scalar->kind == TYPE_POINTER && operation->size <= 2;
    return takes_part_of_pointer ? NULL : reach_field(function->types, reach, operation->size);
}

// Gives a number an index, so that its copies and multiples can be recognised.
static struct value read_operand(struct state *state, uint8_t number, uint32_t index, bool is_32_bit) {
    struct value *value = &state->registers[number];
    if (value->base == BASE_NONE && value->stride != 0 && !value->index)
        value->index = index;
    bool is_address = value->base != BASE_NONE && value->base != BASE_UNREACHED;
    return is_32_bit && is_address ? value_unknown() : *value;
}

static bool is_exact_stack_address(struct value address) {
    return address.base == BASE_STACK && address.stride == 0;
}

static void forget_spills(struct state *state, int64_t offset, int64_t size) {
    for (size_t i = state->spill_count; i-- > 0;)
        if (state->spills[i].offset < offset + size && offset < state->spills[i].offset + POINTER_SIZE)
            state->spills[i] = state->spills[--state->spill_count];
}

static struct value load_word(struct function *function, const struct state *state, uint32_t step,
                              struct value address, int64_t shift) {
    // No path gets past a load through a null pointer.
    if (address.base == BASE_UNREACHED || (value_is_constant(address) && llabs(address.offset) < 4096))
        return (struct value){.base = BASE_UNREACHED};
    for (size_t i = 0; is_exact_stack_address(address) && i < state->spill_count; i++)
        if (state->spills[i].offset == address.offset + shift)
            return state->spills[i].value;
    struct reach reach = reach_of_access(function, state, step, shift);
    return value_of_type(function->types, reach.type ? reach_scalar(function->types, reach) : NULL);
}

static bool is_copy_of(struct value value, struct value original) {
    return value.base == BASE_NONE && value.stride == 1 && value.offset == 0 && value.index == original.index;
}

// What is stored in a pointer is such a pointer, and so are its copies. Unoptimised Rust goes on using those.
static void learn_from_store(struct function *function, struct state *state, uint32_t step, size_t word) {
    uint8_t number = function->steps.items[step].operation.words[word];
    struct value stored = state->registers[number];
    if (!stored.index || !is_copy_of(stored, stored))
        return;
    struct reach reach = reach_of_access(function, state, step, (int64_t)word * POINTER_SIZE);
    struct value typed =
        value_of_type(function->types, reach.type ? reach_scalar(function->types, reach) : NULL);
    if (!value_is_in_aggregate(typed))
        return;
    for (size_t i = 0; i < GENERAL_REGISTERS; i++)
        if (is_copy_of(state->registers[i], stored))
            state->registers[i] = typed;
    for (size_t i = 0; i < state->spill_count; i++)
        if (is_copy_of(state->spills[i].value, stored))
            state->spills[i].value = typed;
}

// A variable's own place may be written through its address, so only its type counts.
static void spill(struct function *function, struct state *state, uint32_t step, struct value address,
                  uint8_t number) {
    struct value value = state->registers[number];
    bool is_saved_for_caller = number >= FIRST_CALLEE_SAVED_REGISTER && value.base == BASE_NONE;
    if (!is_exact_stack_address(address) || is_saved_for_caller || state->spill_count == MAX_SPILLS)
        return;
    bool is_home = false;
    reach_in_frame(function, state, step, address, &is_home);
    if (!is_home)
        state->spills[state->spill_count++] = (struct spill){.offset = address.offset, .value = value};
}

static void store(struct function *function, struct state *state, uint32_t step, struct value address) {
    const struct operation *operation = &function->steps.items[step].operation;
    if (address.base == BASE_STACK)
        forget_spills(state, address.offset, operation->size);
    for (uint32_t word = 0; word < 2 && !operation->is_load; word++) {
        if (operation->words[word] == ZERO_REGISTER)
            continue;
        read_operand(state, operation->words[word], 3 * step + 1 + word, false);
        learn_from_store(function, state, step, word);
        spill(function, state, step, value_add(address, value_constant((int64_t)word * POINTER_SIZE)),
              operation->words[word]);
    }
}

static void access_memory(struct function *function, struct state *state, uint32_t step) {
    const struct operation *operation = &function->steps.items[step].operation;
    struct value base = state->registers[operation->first];
    struct value address = address_of(state, operation, base);
    struct value moved_base = value_add(base, displacement_of(state, operation));
    struct value loaded[2] = {0};
    for (int64_t i = 0; i < 2; i++)
        if (operation->is_load && operation->words[i] != ZERO_REGISTER)
            loaded[i] = load_word(function, state, step, address, i * POINTER_SIZE);
    if (operation->is_store)
        store(function, state, step, address);
    if (operation->write_back != NO_WRITE_BACK)
        state->registers[operation->first] = moved_base;
    for (size_t i = 0; i < 2 && operation->is_load; i++)
        state->registers[operation->words[i]] = loaded[i];
}

static void forget_registers(struct state *state, uint32_t registers) {
    for (; registers; registers &= registers - 1)
        state->registers[__builtin_ctz(registers)] = value_unknown();
}

static void call(struct function *function, struct state *state, const struct step *step) {
    struct value target = state->registers[step->operation.first];
    struct type *result = step->result_type;
    if (!step->has_callee && target.base == BASE_OBJECT && target.type->kind == TYPE_FUNCTION)
        result = type_target(function->types, target.type);
    for (size_t number = 0; number <= LAST_ARGUMENT_REGISTER; number++)
        if (state->registers[number].base == BASE_STACK)
            forget_spills(state, state->registers[number].offset, TEMPORARY_SIZE);
    forget_registers(state, CALLER_SAVED_REGISTERS);
    state->registers[0] = value_of_type(function->types, result);
}

static struct value multiply(struct value a, struct value b) {
    if (value_is_constant(b))
        return value_scale(a, b.offset);
    return value_is_constant(a) ? value_scale(b, a.offset) : value_unknown();
}

static struct value mask(struct value value, int64_t bits) {
    if (value.base == BASE_STACK && bits < 0 && value.stride == 0)
        return value_add(value, value_constant(-REALIGNED_FRAME_DISTANCE));
    if (value_is_constant(value))
        return value_constant(value.offset & bits);
    return value_scale(value_unknown(), (int64_t)((uint64_t)bits & -(uint64_t)bits));
}

static struct value insert(struct value old, const struct operation *operation) {
    if (!value_is_constant(old))
        return value_unknown();
    return value_add(value_constant((old.offset & ~operation->factor) | operation->constant),
                     value_constant(0));
}

static struct value compute(struct function *function, struct state *state, uint32_t step) {
    const struct operation *operation = &function->steps.items[step].operation;
    struct value first = read_operand(state, operation->first, 3 * step + 1, operation->is_32_bit);
    struct value second = read_operand(state, operation->second, 3 * step + 2, operation->is_32_bit);
    struct value third = read_operand(state, operation->third, 3 * step + 3, operation->is_32_bit);
    bool is_linked = !function->types->index->binary->image.summary.relocatable;
    switch (operation->kind) {
    case DO_ADDRESS:
        return is_linked ? (struct value){.base = BASE_IMAGE, .offset = operation->constant}
                         : value_unknown();
    case DO_ADD:
        return value_add(value_add(first, value_scale(second, operation->factor)),
                         value_constant(operation->constant));
    case DO_MULTIPLY_ADD: return value_add(first, value_scale(multiply(second, third), operation->factor));
    case DO_MASK: return mask(first, operation->constant);
    case DO_MULTIPLE: return value_scale(value_unknown(), operation->factor);
    case DO_INSERT: return insert(state->registers[operation->result], operation);
    default: return value_merge(function->types, first, second, false);
    }
}

void state_execute(struct function *function, struct state *state, uint32_t index) {
    const struct step *step = &function->steps.items[index];
    enum operation_kind kind = step->operation.kind;
    if (kind == DO_ACCESS)
        access_memory(function, state, index);
    else if (kind == DO_CALL || kind == DO_CALL_INDIRECT)
        call(function, state, step);
    else if (kind != DO_NOTHING && step->operation.result != ZERO_REGISTER)
        state->registers[step->operation.result] = compute(function, state, index);
    forget_registers(state, step->operation.clobbered);
    state->registers[ZERO_REGISTER] = value_constant(0);
}
