#include "decoder/process/space.h"

#include "decoder/process/address_tree.h"
#include "decoder/process/inheritance.h"

enum { MAX_DEAD_NEIGHBOURS = 256 };

static void narrow_at(struct window *window, int64_t moment, int64_t change) {
    if (change <= moment)
        window->since = MAX(window->since, change);
    else
        window->until = MIN(window->until, change - 1);
}

void space_narrow_to_steady(const struct space *space, int64_t moment, struct window *window) {
    if (!space)
        return;
    const struct change *const *changes = space->changes.items;
    size_t next = PARTITION_POINT(i, 0, space->changes.count, changes[i]->moment <= moment);
    narrow_at(window, moment, space->born);
    if (next > 0)
        narrow_at(window, moment, changes[next - 1]->moment);
    if (next < space->changes.count)
        narrow_at(window, moment, changes[next]->moment);
}

static bool is_built(struct space *space) {
    return space && (space->built.done || space_build(space));
}

// The ancestor's mapping that the space still looks through to at an address.
static const struct mapping *visible_inherited(const struct space *space, uint64_t address) {
    if (space->inherits_until <= space->born || hides_inherited(space, address))
        return NULL;
    return mapping_at_fork(space, address);
}

const struct mapping *space_next_mapping(struct space *space, uint64_t address, int64_t moment) {
    if (!is_built(space))
        return NULL;
    const struct mapping *own = address_tree_next(space->tree, address, moment);
    if ((own && own->born <= moment) || MIN(moment, MOMENT_LAST - 1) >= space->inherits_until)
        return own;
    const struct mapping *inherited = visible_inherited(space, address);
    return inherited ? adopt_mapping(space, inherited) : own;
}

bool hold_same_code(const struct region *a, const struct region *b) {
    return a->file == b->file && (a->file->kind == FILE_JIT || a->start - a->offset == b->start - b->offset);
}

const struct mapping *space_find(struct space *space, uint64_t address, struct window window,
                                 bool *ambiguous) {
    const struct mapping *found = space_next_mapping(space, address, window.since);
    const struct mapping *later = found;
    while (later && later->died <= window.until && later->died < MOMENT_LAST) {
        later = space_next_mapping(space, address, later->died);
        if (!later || later->born > window.until)
            break;
        bool was_code = found->region.permissions & PERMISSION_EXECUTE;
        bool is_code = later->region.permissions & PERMISSION_EXECUTE;
        if (was_code && is_code && !hold_same_code(&found->region, &later->region)) {
            *ambiguous = true;
            return NULL;
        }
        if (is_code || !was_code)
            found = later;
    }
    return found;
}

const struct mapping *space_find_dump(struct space *space, uint64_t address, uint16_t memory_spaces) {
    if (!is_built(space))
        return NULL;
    FOR_EACH (mapping, &space->mappings)
        if (mapping_covers(mapping, address) && mapping->region.memory_spaces & memory_spaces)
            return mapping;
    return NULL;
}

static const struct region *nearby_own_program(const struct space *space, uint64_t address, int64_t moment,
                                               int step) {
    const struct mapping **programs = space->programs.items;
    size_t index = PARTITION_POINT(i, 0, space->programs.count, programs[i]->region.start <= address);
    if (step < 0)
        index--; // wraps around when there is none
    for (int tried = 0; index < space->programs.count && tried < MAX_DEAD_NEIGHBOURS; tried++) {
        if (mapping_lives_through(programs[index], (struct window){moment, moment}))
            return &programs[index]->region;
        index += (size_t)step;
    }
    return NULL;
}

const struct region *space_nearby_program(struct space *space, uint64_t address, int64_t moment, int step) {
    if (!is_built(space))
        return NULL;
    const struct region *own = nearby_own_program(space, address, moment, step);
    if (moment >= space->inherits_until)
        return own;
    const struct region *inherited = space_nearby_program(space->parent, address, space->born, step);
    if (!inherited || hides_inherited(space, inherited->start))
        return own;
    bool is_own_nearer = own && COMPARE(inherited->start, own->start) == step;
    return is_own_nearer ? own : inherited;
}

const struct mapping *space_mapping_numbered(struct space *space, uint32_t number) {
    if (!is_built(space) || number == 0 || number > space->inherited_count + space->mappings.count)
        return NULL;
    const struct space *owner = space;
    while (number <= owner->inherited_count)
        owner = owner->parent;
    const struct mapping *mapping = &owner->mappings.items[number - owner->inherited_count - 1];
    if (owner == space)
        return mapping;
    return visible_inherited(space, mapping->region.start) == mapping ? adopt_mapping(space, mapping) : NULL;
}

static int compare_ids(const void *left, const void *right) {
    return COMPARE(((const struct mapping *)left)->id, ((const struct mapping *)right)->id);
}

bool space_list_mappings(struct space *space, mapping_vector *list) {
    if (!is_built(space))
        return false;
    const struct mapping *inherited =
        space->inherits_until > space->born ? next_mapping_at_fork(space, 0, UINT64_MAX) : NULL;
    for (; inherited; inherited = next_mapping_at_fork(space, inherited->region.end, UINT64_MAX))
        if (!hides_inherited(space, inherited->region.start) &&
            !vector_push(list, as_inherited(space, inherited)))
            return false;
    vector_sort(list, compare_ids);
    FOR_EACH (own, &space->mappings)
        if (!vector_push(list, *own))
            return false;
    return true;
}
