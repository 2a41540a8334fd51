#include "decoder/process/inheritance.h"

#include "decoder/process/address_tree.h"

bool hides_inherited(const struct space *space, uint64_t address) {
    const struct mapping *first = address_tree_next(space->tree, address, MOMENT_FIRST);
    return first && first->born <= space->born;
}

const struct mapping *mapping_at_fork(const struct space *child, uint64_t address) {
    for (; child->parent; child = child->parent) {
        const struct space *parent = child->parent;
        const struct mapping *own = address_tree_next(parent->tree, address, child->born);
        if (own && own->born <= child->born)
            return own;
        if (child->born >= parent->inherits_until || hides_inherited(parent, address))
            return NULL;
    }
    return NULL;
}

// The lowest address above `address` at which a mapping of any visible ancestor starts or ends.
static uint64_t next_inherited_edge(const struct space *child, uint64_t address) {
    uint64_t nearest = UINT64_MAX;
    for (; child->parent; child = child->parent) {
        uint64_t edge = address_tree_next_edge(child->parent->tree, address);
        nearest = MIN(nearest, edge);
        if (child->born >= child->parent->inherits_until)
            break;
    }
    return nearest;
}

const struct mapping *next_mapping_at_fork(const struct space *child, uint64_t address, uint64_t end) {
    for (; address < end; address = next_inherited_edge(child, address)) {
        const struct mapping *found = mapping_at_fork(child, address);
        if (found)
            return found;
    }
    return NULL;
}

struct mapping as_inherited(const struct space *child, const struct mapping *original) {
    return (struct mapping){.region = original->region,
                            .id = child->first_id + mapping_number(original),
                            .born = child->born,
                            .died = child->inherits_until,
                            .space = child};
}

static const struct mapping *adopt_locked(struct space *child, const struct mapping *original) {
    struct mapping *copy = map_get(&child->adopted, mapping_number(original));
    if (copy)
        return copy;
    copy = ARENA_NEW(&child->arena, struct mapping);
    if (!copy)
        return NULL;
    *copy = as_inherited(child, original);
    return map_put(&child->adopted, mapping_number(original), copy) ? copy : NULL;
}

const struct mapping *adopt_mapping(struct space *child, const struct mapping *original) {
    pthread_mutex_lock(&child->lock);
    const struct mapping *copy = adopt_locked(child, original);
    pthread_mutex_unlock(&child->lock);
    return copy;
}
