#include "ext/export/profile.h"

static bool has_key(const void *entry, const void *wanted) {
    return memcmp(entry, wanted, offsetof(struct profile_entry, count)) == 0;
}

static struct profile *profile_of(const struct profiles *profiles, struct location location) {
    size_t number = map_number(&profiles->number_by_binary, (uintptr_t)location.binary);
    return number ? &profiles->list.items[number - 1] : NULL;
}

static bool add_entry(struct profiles *profiles, struct profile *profile, struct profile_entry added) {
    if (!profile || added.count == 0)
        return true;
    uint64_t key = hash_bytes(0, &added, offsetof(struct profile_entry, count));
    struct profile_entry *entry = map_find(&profile->by_key, &key, has_key, &added);
    if (entry) {
        entry->count += added.count;
        entry->mispredicted += added.mispredicted;
        return true;
    }
    entry = ARENA_NEW(&profiles->arena, struct profile_entry);
    if (!entry)
        return false;
    *entry = added;
    return map_put(&profile->by_key, key, entry) && vector_push(&profile->entries, entry);
}

bool profiles_add(struct profiles *profiles, enum profile_part part, struct location start, uint64_t length,
                  uint64_t count) {
    struct profile_entry entry = {
        .part = part, .from = start.address, .to = start.address + length, .count = count};
    return add_entry(profiles, profile_of(profiles, start), entry);
}

bool profiles_add_branch(struct profiles *profiles, struct counted_branch branch) {
    if (branch.is_return && !profiles_add(profiles, PART_RESUMPTION, branch.to, 0, branch.count))
        return false;
    struct profile *left = profile_of(profiles, branch.from), *entered = profile_of(profiles, branch.to);
    struct profile_entry entry = {.part = PART_BRANCH,
                                  .from = branch.from.address,
                                  .to = branch.to.address,
                                  .count = branch.count,
                                  .mispredicted = branch.mispredicted};
    if (left == entered)
        return add_entry(profiles, left, entry);
    struct profile_entry leaving = entry, entering = entry;
    leaving.to = OUTSIDE;
    entering.from = OUTSIDE;
    return add_entry(profiles, left, leaving) && add_entry(profiles, entered, entering);
}

static int compare_entries(const void *left, const void *right) {
    const struct profile_entry *a = *(struct profile_entry *const *)left,
                               *b = *(struct profile_entry *const *)right;
    if (a->part != b->part)
        return COMPARE(a->part, b->part);
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

bool profiles_finish(struct profiles *profiles) {
    const char *path = profiles->part->trace->path;
    FOR_EACH (profile, &profiles->list)
        if (!profile->entries.count && !profile->is_optional)
            return fail("there is nothing to export: %s did not run in that part of %s",
                        profile->binary->file->path, path);
    size_t kept = 0;
    FOR_EACH (profile, &profiles->list) {
        vector_sort(&profile->entries, compare_entries);
        if (profile->entries.count)
            profiles->list.items[kept++] = *profile;
    }
    profiles->list.count = kept;
    return kept ||
           fail("there is nothing to export: no such binary whose file was found ran in that part of %s",
                path);
}

void profiles_free(struct profiles *profiles) {
    FOR_EACH (profile, &profiles->list) {
        vector_free(&profile->entries);
        map_free(&profile->by_key);
    }
    vector_free(&profiles->list);
    map_free(&profiles->number_by_binary);
    arena_free(&profiles->arena);
}
