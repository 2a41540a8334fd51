// Replays a space's side-band records into mappings with lifetimes.
#include "decoder/base/cancellation.h"
#include "decoder/process/address_tree.h"
#include "decoder/process/inheritance.h"

#include <search.h>

enum { MAX_MAPPINGS_PER_SPACE = 1 << 24 };
// In a chain of forks, every so many generations copy all that they inherit, so that look-ups stay short.
enum { MAX_GENERATIONS = 64 };

// A live mapping during replay, in a search tree where overlapping ranges compare equal.
struct live {
    uint64_t start, end;
    size_t index; // in the space's mappings
};

// The state of one space's replay.
struct replay {
    struct space *space;
    void *live_tree;
    struct map taken_over; // the numbers of the inherited mappings that have become the space's own
    bool awaits_program;   // the next file that is mapped as code is the program itself
};

static int compare_live(const void *left, const void *right) {
    const struct live *a = left, *b = right;
    if (a->end <= b->start)
        return -1;
    return b->end <= a->start;
}

static struct live *find_live(struct replay *replay, uint64_t start, uint64_t end) {
    struct live range = {.start = start, .end = end};
    struct live **found = start < end ? tfind(&range, &replay->live_tree, compare_live) : NULL;
    return found ? *found : NULL;
}

static struct region *live_region_at(struct replay *replay, uint64_t address) {
    struct live *live = find_live(replay, address, address + 1);
    return live ? &replay->space->mappings.items[live->index].region : NULL;
}

static bool add_mapping(struct replay *replay, struct region region, int64_t moment) {
    struct space *space = replay->space;
    if (region.start >= region.end)
        return true;
    if (space->inherited_count + space->mappings.count >= MAX_MAPPINGS_PER_SPACE)
        return fail("process %d has more than the limit of %d mappings", space->pid, MAX_MAPPINGS_PER_SPACE);
    struct mapping mapping = {.region = region, .born = moment, .died = MOMENT_LAST, .space = space};
    if (!vector_push(&space->mappings, mapping))
        return false;
    if (region.memory_spaces) // dumps may overlap
        return true;
    struct live *live = NEW(struct live);
    if (!live)
        return false;
    *live = (struct live){.start = region.start, .end = region.end, .index = space->mappings.count - 1};
    if (tsearch(live, &replay->live_tree, compare_live))
        return true;
    free(live);
    return fail_memory();
}

// Ends every mapping that overlaps the range; the parts outside it live on as new mappings.
static bool unmap(struct replay *replay, uint64_t start, uint64_t end, int64_t moment) {
    for (struct live *live; (live = find_live(replay, start, end));) {
        struct mapping *old = &replay->space->mappings.items[live->index];
        tdelete(live, &replay->live_tree, compare_live);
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

// Makes the inherited mappings in the range the space's own, so that replay can end them.
static bool take_over(struct replay *replay, uint64_t start, uint64_t end) {
    const struct space *space = replay->space;
    const struct mapping *inherited = next_mapping_at_fork(space, start, end);
    for (; inherited; inherited = next_mapping_at_fork(space, inherited->region.end, end)) {
        if (map_number(&replay->taken_over, mapping_number(inherited)))
            continue;
        if (!map_put_number(&replay->taken_over, mapping_number(inherited), true) ||
            !add_mapping(replay, inherited->region, space->born))
            return false;
    }
    return true;
}

static bool inherit(struct replay *replay) {
    struct space *space = replay->space;
    space->inherits_until = MOMENT_FIRST;
    space->inherited_count = space->generation = 0;
    if (!space->parent)
        return true;
    if (space->parent->generation == MAX_GENERATIONS)
        return take_over(replay, 0, UINT64_MAX);
    space->generation = space->parent->generation + 1;
    space->inherited_count = space->parent->inherited_count + (uint32_t)space->parent->mappings.count;
    space->inherits_until = MOMENT_LAST;
    FOR_EACH (change, &space->changes) {
        if ((*change)->kind == CHANGE_EXEC) {
            space->inherits_until = (*change)->moment;
            return true;
        }
        if (!take_over(replay, (*change)->region.start, (*change)->region.end))
            return false;
    }
    return true;
}

static bool is_code_of_file(const struct region *region) {
    return region->file->kind == FILE_USER && region->permissions & PERMISSION_EXECUTE;
}

// Loaders for huge pages copy text into anonymous memory at the same address. No record tells of an
// unmapping, so anonymous memory over a library may as well be JIT code where the library once was. But a
// program cannot be unloaded, and nobody asks for huge pages at the very place of an unloaded library.
static bool is_moved_text(struct replay *replay, const struct region *region) {
    if (!file_is_anonymous_memory(region->file))
        return false;
    const struct region *text = live_region_at(replay, region->start);
    return text && is_code_of_file(text) && region->end <= text->end &&
           (text->is_program || starts_with(region->file->path, "/anon_hugepage"));
}

// A recorder that attaches after such a move finds anonymous code between two pieces of the file's text.
static void reclaim_moved_text_below(struct replay *replay, const struct region *above) {
    struct region *moved = live_region_at(replay, above->start - 1);
    if (!moved || !file_is_anonymous_memory(moved->file) || !(moved->permissions & PERMISSION_EXECUTE))
        return;
    const struct region *below = live_region_at(replay, moved->start - 1);
    if (!below || below->file != above->file || below->start - below->offset != above->start - above->offset)
        return;
    moved->file = above->file;
    moved->offset = above->offset - (above->start - moved->start);
}

static bool apply_mapping(struct replay *replay, struct region region, int64_t moment) {
    if (region.file && is_moved_text(replay, &region))
        return true;
    if (region.file && is_code_of_file(&region)) {
        const struct region *before = live_region_at(replay, region.start);
        region.is_program =
            replay->awaits_program || (before && before->is_program && before->file == region.file);
        replay->awaits_program = false;
        reclaim_moved_text_below(replay, &region);
    }
    if (!region.memory_spaces && !unmap(replay, region.start, region.end, moment))
        return false;
    return !region.file || add_mapping(replay, region, moment);
}

static bool apply_change(struct replay *replay, const struct change *change) {
    if (change->kind != CHANGE_EXEC)
        return apply_mapping(replay, change->region, change->moment);
    replay->awaits_program = true;
    return unmap(replay, 0, UINT64_MAX, change->moment);
}

static bool replay_changes(struct space *space) {
    struct replay replay = {.space = space, .awaits_program = space->born == MOMENT_FIRST};
    bool ok = inherit(&replay);
    for (size_t i = 0; ok && i < space->changes.count; i++)
        ok = apply_change(&replay, space->changes.items[i]);
    tdestroy(replay.live_tree, free);
    map_free(&replay.taken_over);
    return ok;
}

// Drops mappings that were replaced the moment they appeared.
static void number_mappings(struct space *space) {
    size_t kept = 0;
    FOR_EACH (mapping, &space->mappings)
        if (mapping->born < mapping->died) {
            mapping->id = space->first_id + space->inherited_count + (int64_t)kept + 1;
            space->mappings.items[kept++] = *mapping;
        }
    space->mappings.count = kept;
}

static int compare_starts(const void *left, const void *right) {
    const struct mapping *const *a = left, *const *b = right;
    if ((*a)->region.start != (*b)->region.start)
        return COMPARE((*a)->region.start, (*b)->region.start);
    return COMPARE(*a, *b);
}

static bool list_programs(struct space *space) {
    space->programs.count = 0;
    FOR_EACH (mapping, &space->mappings) {
        bool is_listed = is_code_of_file(&mapping->region) || mapping->region.file->kind == FILE_KERNEL;
        if (is_listed && !vector_push(&space->programs, mapping))
            return false;
    }
    vector_sort(&space->programs, compare_starts);
    return true;
}

static bool build_after_parent(void *subject) {
    struct space *space = subject;
    if (replay_changes(space)) {
        number_mappings(space);
        if (list_programs(space))
            space->tree = address_tree_build(space->mappings.items, space->mappings.count);
    }
    if (!space->tree)
        vector_free(&space->mappings);
    return space->tree != NULL;
}

bool space_build(struct space *space) {
    // Oldest ancestor first, without recursion: a chain of forks can be very long.
    VECTOR(struct space *) unbuilt = {0};
    bool ok = true;
    for (; ok && space && !space->built.done; space = space->parent)
        ok = vector_push(&unbuilt, space);
    while (ok && unbuilt.count) {
        space = unbuilt.items[--unbuilt.count];
        ok = keep_going() && run_once(&space->built, build_after_parent, space);
    }
    vector_free(&unbuilt);
    return ok;
}

void space_free(struct space *space) {
    vector_free(&space->changes);
    vector_free(&space->mappings);
    vector_free(&space->programs);
    address_tree_free(space->tree);
    map_free(&space->adopted);
    arena_free(&space->arena);
}
