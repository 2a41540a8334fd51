// Finds the member that lies at an offset, through nested aggregates, arrays, unions and bit fields.
#include "decoder/types/type.h"

// Nested unions could otherwise take exponential time.
enum { MAX_STEPS = 100000, MAX_NAMES_JOINED = 8 };

// A walk from an object down to the part of it that is reached.
struct descent {
    struct types *types;
    struct reach reach; // what is left of it
    int64_t start;      // of reach.type within the object, taking arrays' first elements
    bool is_last;       // nothing follows reach.type, so an array there may run on
    bool array_follows;
    size_t steps;
    const char *names[MAX_TYPE_DEPTH];
    size_t name_count;
};

static bool is_leaf(const struct type *type) {
    return type->kind != TYPE_AGGREGATE && type->kind != TYPE_ARRAY;
}

static bool is_last_member(const struct type *type, const struct member *member) {
    return member == &type->members[type->member_count - 1];
}

static bool member_covers(struct descent *descent, struct type *type, const struct member *member,
                          int64_t offset) {
    if (offset < member->offset)
        return false;
    if (offset - member->offset < member->size)
        return true;
    return descent->is_last && is_last_member(type, member) &&
           type_is_open_ended(descent->types, member->type);
}

// False in padding, and in empty types.
static bool has_data_at(struct descent *descent, struct type *type, int64_t offset, int depth) {
    if (type->kind == TYPE_ARRAY) {
        type = type->target;
        offset %= type->size;
    }
    if (is_leaf(type) || depth > MAX_TYPE_DEPTH)
        return true;
    for (size_t i = 0; i < type_members(descent->types, type) && descent->steps++ < MAX_STEPS; i++) {
        const struct member *member = &type->members[i];
        if (member_covers(descent, type, member, offset) &&
            has_data_at(descent, member->type, offset - member->offset, depth + 1))
            return true;
    }
    return false;
}

static bool is_reached(struct descent *descent, const struct member *member) {
    int64_t offset = descent->reach.offset;
    return member_covers(descent, descent->reach.type, member, offset) &&
           has_data_at(descent, member->type, offset - member->offset, 0);
}

// NULL if none is reached, or several are.
static const struct member *only_member(struct descent *descent) {
    struct type *type = descent->reach.type;
    const struct member *found = NULL;
    for (size_t i = 0; i < type_members(descent->types, type); i++) {
        if (!is_reached(descent, &type->members[i]))
            continue;
        if (found)
            return NULL;
        found = &type->members[i];
    }
    return descent->steps < MAX_STEPS ? found : NULL;
}

static bool enter_member(struct descent *descent, const struct member *member) {
    if (!member || member->bit_size || descent->name_count == MAX_TYPE_DEPTH)
        return false;
    bool is_last = is_last_member(descent->reach.type, member);
    descent->is_last &= is_last;
    if (!is_last)
        descent->array_follows = member[1].type->kind == TYPE_ARRAY;
    descent->names[descent->name_count++] = member->name;
    descent->start += member->offset;
    descent->reach.type = member->type;
    descent->reach.offset -= member->offset;
    return true;
}

static bool enter_element(struct descent *descent) {
    struct reach *reach = &descent->reach;
    struct type *array = reach->type, *element = array->target;
    bool runs_on = descent->is_last && array->size <= element->size;
    if (reach->offset < 0 || (reach->offset >= array->size && !runs_on))
        return false;
    // Compilers fold constants into the offset, so next[i - 1] looks like the end of the array before it.
    if (reach->stride && reach->offset >= element->size && descent->array_follows)
        return false;
    if (reach->stride % element->size == 0 && (reach->stride < array->size || runs_on))
        reach->stride = 0;
    reach->type = element;
    reach->offset %= element->size;
    descent->is_last = descent->array_follows = false;
    return true;
}

// False where the walk ends: at a leaf, a bit field, overlapping members or padding.
static bool step_down(struct descent *descent) {
    if (descent->reach.type->kind == TYPE_ARRAY)
        return enter_element(descent);
    return descent->reach.type->kind == TYPE_AGGREGATE && enter_member(descent, only_member(descent));
}

static struct descent start_descent(struct types *types, struct reach reach) {
    reach.stride = llabs(reach.stride);
    return (struct descent){.types = types, .reach = reach, .is_last = true};
}

// Without a stride, an offset beyond the object is as likely to be a payload or a container as a neighbour.
struct reach reach_in_first_element(struct types *types, struct reach reach) {
    int64_t size = reach.type->size;
    if (size == 0)
        return reach;
    bool steps_by_elements = reach.stride != 0 && reach.stride % size == 0;
    bool is_element_of_scalars = is_leaf(reach.type) && reach.stride == 0 && reach.offset % size == 0;
    if (!is_element_of_scalars && (!steps_by_elements || type_is_open_ended(types, reach.type)))
        return reach;
    return (struct reach){.type = reach.type, .offset = (reach.offset % size + size) % size};
}

struct type *reach_scalar(struct types *types, struct reach reach) {
    struct descent descent = start_descent(types, reach);
    while (step_down(&descent))
        continue;
    bool is_exact = descent.reach.offset == 0 && descent.reach.stride == 0;
    return is_exact && is_leaf(descent.reach.type) ? descent.reach.type : NULL;
}

// Overlapping members are all tried, and an object may start with padding.
static bool holds(struct descent descent, struct type *inner, size_t *steps) {
    struct type *type = descent.reach.type;
    if (descent.reach.offset == 0 && descent.reach.stride == 0 && types_are_same(descent.types, type, inner))
        return true;
    if (type->kind == TYPE_ARRAY)
        return enter_element(&descent) && holds(descent, inner, steps);
    for (size_t i = 0; i < type_members(descent.types, type) && ++*steps < MAX_STEPS; i++) {
        if (!member_covers(&descent, type, &type->members[i], descent.reach.offset))
            continue;
        struct descent within = descent;
        if (enter_member(&within, &type->members[i]) && holds(within, inner, steps))
            return true;
    }
    return false;
}

bool reach_holds(struct types *types, struct reach reach, struct type *inner) {
    size_t steps = 0;
    return holds(start_descent(types, reach), inner, &steps);
}

bool reach_shares_array(struct types *types, struct reach reach, int64_t other_offset) {
    int64_t distance = llabs(other_offset - reach.offset);
    struct reach lower = {.type = reach.type, .offset = MIN(reach.offset, other_offset)};
    struct descent descent = start_descent(types, lower);
    do {
        const struct type *type = descent.reach.type;
        if (type->kind != TYPE_ARRAY)
            continue;
        bool runs_on = descent.is_last && type->size <= type->target->size;
        return runs_on || descent.reach.offset + distance < type->size + !descent.array_follows;
    } while (step_down(&descent));
    return false;
}

static void write_path(const struct descent *descent) {
    byte_vector *text = &descent->types->text;
    text->count = 0;
    for (size_t i = 0; i < descent->name_count; i++)
        if (descent->names[i])
            bytes_format(text, "%s%s", text->count ? "." : "", descent->names[i]);
}

// An access to a bit field takes whole bytes or words, and so does not say which of those in them is meant.
static bool is_candidate(struct descent *descent, const struct member *member, int64_t size) {
    int64_t offset = descent->reach.offset;
    if (!member->bit_size)
        return is_reached(descent, member);
    return member->offset < offset + size && offset < member->offset + member->size;
}

static size_t write_candidates(struct descent *descent, int64_t size, size_t count, int depth) {
    struct type *type = descent->reach.type;
    byte_vector *text = &descent->types->text;
    for (size_t i = 0; i < type_members(descent->types, type) && count <= MAX_NAMES_JOINED; i++) {
        const struct member *member = &type->members[i];
        if (!is_candidate(descent, member, size))
            continue;
        if (member->name) {
            const char *separator = text->count ? "." : "";
            bytes_format(text, "%s%s", count ? "|" : separator,
                         count < MAX_NAMES_JOINED ? member->name : "...");
            count++;
            continue;
        }
        struct descent within = *descent;
        if (depth < MAX_TYPE_DEPTH && enter_member(&within, member))
            count = write_candidates(&within, size, count, depth + 1);
        descent->steps = within.steps;
    }
    return count;
}

static int64_t first_candidate_offset(struct descent *descent, int64_t size) {
    struct type *type = descent->reach.type;
    int64_t first = descent->reach.offset;
    for (size_t i = 0; i < type->member_count; i++)
        if (is_candidate(descent, &type->members[i], size))
            return type->members[i].offset;
    return first;
}

static bool touches_bit_field(struct descent *descent, int64_t size) {
    struct type *type = descent->reach.type;
    for (size_t i = 0; i < type_members(descent->types, type); i++)
        if (type->members[i].bit_size && is_candidate(descent, &type->members[i], size))
            return true;
    return false;
}

// Names what the walk ended at. A named union stands for its members. False if nothing is there.
static bool write_field(struct descent *descent, int64_t size) {
    struct reach reach = descent->reach;
    write_path(descent);
    if (reach.stride != 0 || reach.type->kind == TYPE_ARRAY || reach.offset < 0)
        return false;
    if (is_leaf(reach.type))
        return reach.offset < reach.type->size;
    bool has_name = descent->name_count && descent->names[descent->name_count - 1];
    if (has_name && !touches_bit_field(descent, size))
        return has_data_at(descent, reach.type, reach.offset, 0);
    descent->start += first_candidate_offset(descent, size);
    return write_candidates(descent, size, 0, 0) > 0;
}

static bool is_same_field(const void *object, const void *wanted) {
    const struct data_field *a = object, *b = wanted;
    return a->type == b->type && a->name == b->name && a->offset == b->offset;
}

static const struct data_field *keep_field(struct types *types, struct data_field wanted) {
    uint64_t key =
        hash_mix(hash_mix((uintptr_t)wanted.type, (uintptr_t)wanted.name), (uint64_t)wanted.offset);
    struct data_field *field = map_find(&types->fields, &key, is_same_field, &wanted);
    if (field || failed())
        return field;
    field = ARENA_NEW(&types->arena, struct data_field);
    if (!field || !map_put(&types->fields, key, field))
        return NULL;
    *field = wanted;
    return field;
}

const struct data_field *reach_field(struct types *types, struct reach reach, int64_t size) {
    struct type *named = reach.type->kind == TYPE_ARRAY ? reach.type->target : reach.type;
    struct data_field field = {.type = type_name(types, named), .offset = -1};
    struct descent descent = start_descent(types, reach);
    while (!touches_bit_field(&descent, size) && step_down(&descent))
        continue;
    if (!write_field(&descent, size))
        return NULL;
    if (is_leaf(named))
        return keep_field(types, field);
    if (!types->text.count)
        return NULL;
    field.name = types_keep_text(types);
    field.offset = descent.start;
    return keep_field(types, field);
}
