#include "decoder/process/space.h"

#include "decoder/base/cancellation.h"
#include "decoder/process/address_tree.h"

#include <search.h>

enum { MAX_MAPPINGS_PER_SPACE = 1 << 24, MAX_DEAD_NEIGHBOURS = 256 };

// The live mappings during replay, in a search tree where overlapping ranges compare equal.
struct live {
    uint64_t start, end;
    size_t index;
};

struct replay {
    struct space *space;
    void *tree;
};

static int compare_live(const void *left, const void *right) {
    const struct live *a = left, *b = right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

static bool add_mapping(struct replay *replay, struct region region, int64_t moment) {
    struct space *space = replay->space;
    if (region.start >= region.end)
        return true;
    if (space->mappings.count == MAX_MAPPINGS_PER_SPACE)
        return fail("process %d has more than the limit of %d mappings", space->pid, MAX_MAPPINGS_PER_SPACE);
    if (!vector_push(&space->mappings, (struct mapping){region, 0, moment, MOMENT_LAST, space}))
        return false;
    if (region.memory_spaces)
        return true;
    struct live *live = NEW(struct live);
    if (!live)
        return false;
    *live = (struct live){region.start, region.end, space->mappings.count - 1};
    if (tsearch(live, &replay->tree, compare_live))
        return true;
    free(live);
    return fail_memory();
}

// Ends every mapping that overlaps the range; the parts outside it live on as new mappings.
static bool unmap(struct replay *replay, uint64_t start, uint64_t end, int64_t moment) {
    struct live range = {start, end, 0}, **found;
    while (start < end && (found = tfind(&range, &replay->tree, compare_live))) {
        struct live *live = *found;
        struct mapping *old = &replay->space->mappings.items[live->index];
        tdelete(live, &replay->tree, compare_live);
        free(live);
        old->died = moment;
        struct region head = old->region, tail = old->region;
        head.end = start;
        tail.offset += end - tail.start;
        tail.start = end;
        if (!add_mapping(replay, head, moment) || !add_mapping(replay, tail, moment))
            return false;
    }
    return true;
}

static bool replay_changes(struct replay *replay) {
    struct space *space = replay->space;
    if (space->parent)
        FOR_EACH (inherited, &space->parent->mappings)
            if (mapping_lives_through(inherited, (struct window){space->born, space->born}) &&
                !add_mapping(replay, inherited->region, space->born))
                return false;
    FOR_EACH (entry, &space->changes) {
        const struct change *change = *entry;
        bool is_exec = change->kind == CHANGE_EXEC;
        if (!unmap(replay, is_exec ? 0 : change->region.start, is_exec ? UINT64_MAX : change->region.end,
                   change->moment))
            return false;
        if (!is_exec && change->region.file && !add_mapping(replay, change->region, change->moment))
            return false;
    }
    return true;
}

// Drops mappings that were replaced the moment they appeared.
static void number_mappings(struct space *space) {
    size_t kept = 0;
    FOR_EACH (mapping, &space->mappings)
        if (mapping->born < mapping->died) {
            mapping->id = space->first_id + (int64_t)kept + 1;
            space->mappings.items[kept++] = *mapping;
        }
    space->mappings.count = kept;
}

static int compare_starts(const void *left, const void *right) {
    const struct mapping *const *a = left, *const *b = right;
    return (*a)->region.start != (*b)->region.start ? COMPARE((*a)->region.start, (*b)->region.start)
                                                    : COMPARE(*a, *b);
}

static bool list_programs(struct space *space) {
    space->programs.count = 0;
    FOR_EACH (mapping, &space->mappings) {
        enum file_kind kind = mapping->region.file->kind;
        if ((kind == FILE_USER || kind == FILE_KERNEL) && mapping->region.permissions & PERMISSION_EXECUTE &&
            !vector_push(&space->programs, mapping))
            return false;
    }
    vector_sort(&space->programs, compare_starts);
    return true;
}

static bool build_from_parent(void *subject) {
    struct replay replay = {.space = subject};
    struct space *space = subject;
    bool ok = replay_changes(&replay);
    tdestroy(replay.tree, free);
    number_mappings(space);
    ok = ok && list_programs(space) &&
         (space->tree = address_tree_build(space->mappings.items, space->mappings.count));
    if (!ok)
        vector_free(&space->mappings);
    return ok;
}

bool space_build(struct space *space) {
    // Oldest ancestor first, without recursion: a chain of forks can be very long.
    VECTOR(struct space *) unbuilt = {0};
    bool ok = true;
    for (; ok && space && !space->built.done; space = space->parent)
        ok = vector_push(&unbuilt, space);
    while (ok && unbuilt.count) {
        space = unbuilt.items[--unbuilt.count];
        ok = keep_going() && run_once(&space->built, build_from_parent, space);
    }
    vector_free(&unbuilt);
    return ok;
}

void space_free(struct space *space) {
    vector_free(&space->changes);
    vector_free(&space->mappings);
    vector_free(&space->programs);
    address_tree_free(space->tree);
}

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

static bool holds_same_code(const struct mapping *a, const struct mapping *b) {
    return a->region.file == b->region.file &&
           (a->region.file->kind == FILE_JIT ||
            a->region.start - a->region.offset == b->region.start - b->region.offset);
}

const struct mapping *space_find(struct space *space, uint64_t address, struct window window,
                                 bool *ambiguous) {
    if (!space || !(space->built.done || space_build(space)))
        return NULL;
    const struct mapping *found = address_tree_next(space->tree, address, window.since);
    for (const struct mapping *later = found;
         later && later->died <= window.until && later->died < MOMENT_LAST;) {
        later = address_tree_next(space->tree, address, later->died);
        if (!later || later->born > window.until)
            break;
        bool was_code = found->region.permissions & PERMISSION_EXECUTE;
        bool is_code = later->region.permissions & PERMISSION_EXECUTE;
        if (was_code && is_code && !holds_same_code(found, later)) {
            *ambiguous = true;
            return NULL;
        }
        found = is_code || !was_code ? later : found;
    }
    return found;
}

const struct mapping *space_find_dump(struct space *space, uint64_t address, uint16_t memory_spaces) {
    if (space && space_build(space))
        FOR_EACH (mapping, &space->mappings)
            if (mapping_covers(mapping, address) && mapping->region.memory_spaces & memory_spaces)
                return mapping;
    return NULL;
}

const struct mapping *space_nearby_program(struct space *space, uint64_t address, int64_t moment, int step) {
    if (!space || !space_build(space))
        return NULL;
    const struct mapping **programs = space->programs.items;
    size_t index =
        PARTITION_POINT(i, 0, space->programs.count, programs[i]->region.start <= address) - (step < 0);
    for (int tried = 0; index < space->programs.count && tried < MAX_DEAD_NEIGHBOURS;
         tried++, index += (size_t)step)
        if (mapping_lives_through(programs[index], (struct window){moment, moment}))
            return programs[index];
    return NULL;
}
