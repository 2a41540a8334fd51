#include "decoder/types/value.h"

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

static bool is_modest(int64_t number) {
    return number >= -MAX_OBJECT_SIZE && number <= MAX_OBJECT_SIZE;
}

// Only addresses in the binary can be large, as the kernel's are.
static struct value checked(struct value value) {
    bool is_usable = is_modest(value.stride) && (value.base == BASE_IMAGE || is_modest(value.offset));
    return is_usable ? value : value_unknown();
}

struct value value_of_type(struct types *types, struct type *type) {
    struct type *target = type && type->kind == TYPE_POINTER ? type_target(types, type) : NULL;
    if (!target || (target->size == 0 && target->kind != TYPE_FUNCTION))
        return value_unknown();
    return (struct value){.base = BASE_OBJECT, .type = target};
}

struct value value_add(struct value a, struct value b) {
    if (a.base == BASE_UNREACHED || b.base == BASE_UNREACHED)
        return (struct value){.base = BASE_UNREACHED};
    if (a.base != BASE_NONE && b.base != BASE_NONE)
        return value_unknown();
    struct value sum = a.base == BASE_NONE ? b : a;
    sum.offset = (int64_t)((uint64_t)a.offset + (uint64_t)b.offset);
    if (a.stride == 0 || b.stride == 0 || (a.index && a.index == b.index)) {
        sum.stride = a.stride + b.stride;
        sum.index = a.stride ? a.index : b.index;
    } else {
        sum.stride = common_divisor(a.stride, b.stride);
        sum.index = 0;
    }
    return checked(sum);
}

struct value value_scale(struct value value, int64_t factor) {
    if (factor == 1 || value.base == BASE_UNREACHED)
        return value;
    if (value.base != BASE_NONE)
        value = value_unknown();
    if (__builtin_mul_overflow(value.offset, factor, &value.offset) ||
        __builtin_mul_overflow(value.stride, factor, &value.stride))
        return value_unknown();
    return checked(value);
}

static struct reach reach_of(struct types *types, struct value value, int64_t shift) {
    return reach_in_first_element(
        types, (struct reach){.type = value.type, .offset = value.offset + shift, .stride = value.stride});
}

bool value_implies(struct types *types, struct value outer, struct value inner) {
    if (types_are_same(types, outer.type, inner.type) && outer.offset == inner.offset && outer.stride == 0)
        return true;
    return inner.stride == 0 && reach_holds(types, reach_of(types, outer, -inner.offset), inner.type);
}

// Two places in one object can be taken for steps only if an array holds both. Otherwise the code chose
// between two fields.
static bool can_be_steps(struct types *types, struct value value, int64_t distance) {
    if (distance == 0 || value.base == BASE_NONE)
        return true;
    if (value.base != BASE_OBJECT)
        return false;
    if (value.type->size && distance % value.type->size == 0 && !type_is_open_ended(types, value.type))
        return true;
    struct reach reach = {.type = value.type, .offset = value.offset};
    return reach_shares_array(types, reach, value.offset + distance);
}

static struct value merge_different_types(struct types *types, struct value a, struct value b) {
    if (value_implies(types, a, b))
        return b;
    return value_implies(types, b, a) ? a : value_unknown();
}

static bool is_null(struct value value) {
    return value_is_constant(value) && value.offset == 0;
}

struct value value_merge(struct types *types, struct value earlier, struct value later, bool is_next_trip) {
    if (later.base == BASE_UNREACHED || values_are_equal(&earlier, &later))
        return earlier;
    if (earlier.base == BASE_UNREACHED)
        return later;
    if (is_null(earlier) && later.base != BASE_NONE)
        return later;
    if (is_null(later) && earlier.base != BASE_NONE)
        return earlier;
    if (earlier.base != later.base)
        return value_unknown();
    if (earlier.base == BASE_OBJECT && !types_are_same(types, earlier.type, later.type))
        return merge_different_types(types, earlier, later);
    int64_t distance = (int64_t)((uint64_t)later.offset - (uint64_t)earlier.offset);
    if (!is_modest(distance) || (!is_next_trip && !can_be_steps(types, earlier, distance)))
        return value_unknown();
    earlier.stride = common_divisor(common_divisor(earlier.stride, later.stride), distance);
    earlier.index = 0;
    return earlier;
}
