// Lists an aggregate's members.
#include "decoder/types/type.h"

enum { MAX_ROWS = 100000 };

// The state of listing one type.
struct listing {
    struct types *types;
    struct type *whole;
    layout_rows *rows;
    size_t steps;
};

static bool add_row(struct listing *listing, const struct member *member, int64_t start) {
    struct types *types = listing->types;
    struct layout_row row = {.type = type_name(types, listing->whole),
                             .member_type = type_name(types, member->type),
                             .type_size = (uint64_t)listing->whole->size,
                             .offset = (uint64_t)(start + member->offset),
                             .size = (uint64_t)member->size,
                             .bit_offset = member->bit_offset,
                             .bit_size = member->bit_size};
    types->text.count = 0;
    if (!bytes_format(&types->text, "%s", member->name))
        return false;
    row.name = types_keep_text(types);
    return row.name && vector_push(listing->rows, row);
}

static bool add_rows(struct listing *listing, struct type *type, int64_t start, int depth) {
    for (size_t i = 0; i < type_members(listing->types, type); i++) {
        const struct member *member = &type->members[i];
        if (depth > MAX_TYPE_DEPTH || ++listing->steps > MAX_ROWS)
            return fail("the type is over the limit of %d members, or of %d levels", MAX_ROWS,
                        MAX_TYPE_DEPTH);
        if (member->name && !add_row(listing, member, start))
            return false;
        if (!member->name && !add_rows(listing, member->type, start + member->offset, depth + 1))
            return false;
    }
    return !failed();
}

bool type_list_layout(struct types *types, struct type *type, layout_rows *rows) {
    struct listing listing = {.types = types, .whole = type, .rows = rows};
    return add_rows(&listing, type, 0, 0);
}
