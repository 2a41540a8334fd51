#include "ext/export/profile.h"

#include "decoder/resolve/look_up.h"
#include "ext/export/runs.h"

#include <elf.h>

static bool has_key(const void *entry, const void *wanted) {
    return memcmp(entry, wanted, offsetof(struct profile_entry, count)) == 0;
}

static bool add(struct profile *profile, struct profile_entry added) {
    if (added.count == 0)
        return true;
    uint64_t key = hash_bytes(0, &added, offsetof(struct profile_entry, count));
    struct profile_entry *entry = map_find(&profile->by_key, &key, has_key, &added);
    if (entry) {
        entry->count += added.count;
        entry->mispredicted += added.mispredicted;
        return true;
    }
    if (!(entry = ARENA_NEW(&profile->arena, struct profile_entry)))
        return false;
    *entry = added;
    return map_put(&profile->by_key, key, entry) && vector_push(&profile->entries, entry);
}

static uint64_t address_within(const struct exporter *exporter, struct location location) {
    return export_chose(exporter, location.binary) ? location.address : OUTSIDE;
}

static uint64_t address_of(const struct exporter *exporter, struct place place) {
    return export_includes(exporter, place) ? address_within(exporter, place_location(place)) : OUTSIDE;
}

static bool add_transfer(struct profile *profile, struct profile_entry branch, bool is_return) {
    return (branch.from == OUTSIDE && branch.to == OUTSIDE) ||
           (add(profile, branch) &&
            (!is_return || branch.to == OUTSIDE ||
             add(profile, (struct profile_entry){PART_RESUMPTION, branch.to, branch.to, branch.count, 0})));
}

static uint64_t column_count(sqlite3_stmt *row, int column) {
    return (uint64_t)sqlite3_column_int64(row, column);
}

// Where the kind of a branch was not recorded, one into the middle of another function is a return.
static bool looks_like_return(struct place from, struct place to) {
    struct location target = place_location(to);
    const struct symbol *symbol = location_symbol(target);
    return symbol && symbol->address != target.address && symbol != location_symbol(place_location(from));
}

// From its fifth column on, `row` has the count, the mispredictions, and whether it is a return or NULL.
static bool add_branch(const struct exporter *exporter, struct profile *profile, struct place from,
                       struct place to, sqlite3_stmt *row) {
    enum { COUNT = 4, MISPREDICTED, IS_RETURN };
    struct profile_entry branch = {PART_BRANCH, address_of(exporter, from), address_of(exporter, to),
                                   column_count(row, COUNT), column_count(row, MISPREDICTED)};
    bool is_known = branch.to == OUTSIDE || sqlite3_column_type(row, IS_RETURN) != SQLITE_NULL;
    return add_transfer(profile, branch,
                        is_known ? sqlite3_column_int(row, IS_RETURN) : looks_like_return(from, to));
}

static bool add_block(struct exporter *exporter, sqlite3_stmt *row, void *profile) {
    enum { LENGTH = 2, COUNT, FELL_THROUGH };
    uint64_t first = address_of(exporter, export_place(exporter, row, 0)),
             last = first + column_count(row, LENGTH);
    return first == OUTSIDE ||
           (add(profile, (struct profile_entry){PART_RANGE, first, last, column_count(row, COUNT), 0}) &&
            add(profile,
                (struct profile_entry){PART_FALL_THROUGH, last, last, column_count(row, FELL_THROUGH), 0}));
}

static bool add_edge(struct exporter *exporter, sqlite3_stmt *row, void *profile) {
    return add_branch(exporter, profile, export_place(exporter, row, 0), export_place(exporter, row, 2), row);
}

static bool collect_blocks(struct exporter *exporter, struct profile *profile) {
    return export_each_row(exporter,
                           "SELECT mapping_id, pc, last_pc - pc, count, "
                           "iif(kind = 'conditional', count - taken_count, 0) "
                           "FROM temp.armtrace_etm_block(:trace, :since_ns, :until_ns) WHERE " IN_PROCESS,
                           add_block, profile) &&
           export_each_row(exporter,
                           "SELECT from_mapping_id, from_pc, to_mapping_id, to_pc, count, 0, kind = 'return' "
                           "FROM temp.armtrace_etm_edge(:trace, :since_ns, :until_ns) "
                           "WHERE kind IN ('jump', 'conditional', 'call', 'return') AND " IN_PROCESS,
                           add_edge, profile);
}

static bool add_run(const struct exporter *exporter, const struct run *run, void *profile) {
    uint64_t first = address_within(exporter, run->start), from = address_within(exporter, run->from),
             last = first + A64_SIZE * (run->instructions - 1);
    // An interrupt or a gap may come just after a branch that was not taken.
    uint64_t fell_through = from == last + A64_SIZE ? run->count : 0;
    if (first != OUTSIDE &&
        !(add(profile, (struct profile_entry){PART_RANGE, first, last, run->count, 0}) &&
          add(profile, (struct profile_entry){PART_FALL_THROUGH, last, last, fell_through, 0})))
        return false;
    return run->kind > KIND_RETURN ||
           add_transfer(
               profile,
               (struct profile_entry){PART_BRANCH, from, address_within(exporter, run->to), run->count, 0},
               run->kind == KIND_RETURN);
}

static bool add_address(struct exporter *exporter, sqlite3_stmt *row, void *profile) {
    uint64_t address = address_of(exporter, export_place(exporter, row, 0));
    return address == OUTSIDE ||
           add(profile, (struct profile_entry){PART_ADDRESS, address, address, column_count(row, 2), 0});
}

static bool add_spe_branch(struct exporter *exporter, sqlite3_stmt *row, void *profile) {
    enum { PID = 2, TARGET, COUNT, NOT_TAKEN = 7 };
    struct place from = export_place(exporter, row, 0), to = {from.mapping, column_count(row, TARGET), true};
    if (sqlite3_column_int(row, NOT_TAKEN)) {
        uint64_t address = address_of(exporter, from);
        return address == OUTSIDE || add(profile, (struct profile_entry){PART_FALL_THROUGH, address, address,
                                                                         column_count(row, COUNT), 0});
    }
    if (sqlite3_column_type(row, TARGET) == SQLITE_NULL)
        return true;
    if (!from.mapping || to.pc < from.mapping->region.start || to.pc >= from.mapping->region.end)
        to = look_up_address(exporter->trace, integer(sqlite3_column_int64(row, PID)), to.pc, NO_VALUE).place;
    return add_branch(exporter, profile, from, to, row);
}

static bool collect_spe(struct exporter *exporter, struct profile *profile) {
    return export_each_row(exporter,
                           "SELECT mapping_id, pc, coalesce(retired, samples) "
                           "FROM temp.armtrace_spe_hotspot(:trace, :since_ns, :until_ns) WHERE " IN_PROCESS,
                           add_address, profile) &&
           export_each_row(exporter,
                           "SELECT mapping_id, pc, pid, target_pc, 1, mispredicted, return, not_taken "
                           "FROM temp.armtrace_spe_record(:trace) "
                           "WHERE operation = 'branch' AND retired IS NOT 0 AND " IN_PROCESS
                           " AND " IN_WINDOW,
                           add_spe_branch, profile);
}

struct stack_reader {
    struct profile *profile;
    struct place later; // where the next branch in time, which is the row before, came from
};

static bool add_stack_entry(struct exporter *exporter, sqlite3_stmt *row, void *state) {
    enum { DEPTH = 7 };
    struct stack_reader *reader = state;
    struct place from = export_place(exporter, row, 0), to = export_place(exporter, row, 2),
                 end = reader->later;
    reader->later = from;
    bool is_run = sqlite3_column_int(row, DEPTH) > 0 && to.mapping == end.mapping && to.pc <= end.pc;
    uint64_t first = is_run ? address_of(exporter, to) : OUTSIDE;
    return add_branch(exporter, reader->profile, from, to, row) &&
           (first == OUTSIDE ||
            add(reader->profile, (struct profile_entry){PART_RANGE, first, first + (end.pc - to.pc), 1, 0}));
}

#define CHOSEN_SAMPLES "FROM temp.armtrace_sample(:trace) WHERE " IN_PROCESS " AND " IN_WINDOW

static bool collect_samples(struct exporter *exporter, struct profile *profile) {
    struct stack_reader reader = {.profile = profile};
    return export_each_row(exporter,
                           "SELECT from_mapping_id, from_pc, to_mapping_id, to_pc, 1, mispredicted, "
                           "kind = 'return', depth "
                           "FROM temp.armtrace_sample_branch(:trace) "
                           "WHERE coalesce(:pid, :since_ns, :until_ns) IS NULL "
                           "OR +sample_id IN (SELECT id " CHOSEN_SAMPLES ")",
                           add_stack_entry, &reader) &&
           (profile->entries.count ||
            export_each_row(exporter, "SELECT mapping_id, pc, 1 " CHOSEN_SAMPLES, add_address, profile));
}

static bool choose_only_binary(struct exporter *exporter, sqlite3_stmt *row, void *state) {
    (void)state;
    if (sqlite3_column_int(row, 0) > 1)
        return fail("a profile describes one binary; choose it with binary=, from %s", column_text(row, 1));
    const char *path = column_text(row, 1);
    return !path || (exporter->binary = trace_binary(exporter->trace, path)) != NULL;
}

static bool choose_binary(struct exporter *exporter) {
    if (!exporter->binary &&
        !export_each_row(exporter,
                         "SELECT count(*), group_concat(binary, ', ') FROM (SELECT binary "
                         "FROM temp.armtrace_hot_function(:trace, :since_ns, :until_ns, :pid, :source) "
                         "WHERE binary IS NOT NULL GROUP BY binary ORDER BY sum(weight) DESC)",
                         choose_only_binary, NULL))
        return false;
    if (!exporter->binary)
        return fail("there is nothing to export: no binary ran in that part of %s", exporter->trace->path);
    return binary_locate(exporter->binary) &&
           (exporter->binary->image.file ||
            fail("a profile needs the file %s, which was not found; open the trace with symfs=",
                 exporter->binary->file->path));
}

static int compare_entries(const void *left, const void *right) {
    const struct profile_entry *a = *(struct profile_entry *const *)left,
                               *b = *(struct profile_entry *const *)right;
    return a->part != b->part   ? COMPARE(a->part, b->part)
           : a->from != b->from ? COMPARE(a->from, b->from)
                                : COMPARE(a->to, b->to);
}

static bool collect(struct exporter *exporter, struct profile *profile) {
    if (!export_reads(exporter, "etm"))
        return export_reads(exporter, "spe") ? collect_spe(exporter, profile)
                                             : collect_samples(exporter, profile);
    // Runs take half the decoding, but need instructions of one size.
    return profile->wants_blocks || profile->elf->machine != EM_AARCH64
               ? collect_blocks(exporter, profile)
               : export_each_run(exporter, add_run, profile);
}

bool profile_collect(struct exporter *exporter, struct profile *profile) {
    if (!choose_binary(exporter))
        return false;
    profile->elf = &exporter->binary->image.summary;
    if (!collect(exporter, profile))
        return false;
    vector_sort(&profile->entries, compare_entries);
    return profile->entries.count || fail("there is nothing to export: %s did not run in that part of %s",
                                          exporter->binary->file->path, exporter->trace->path);
}

void profile_free(struct profile *profile) {
    vector_free(&profile->entries);
    map_free(&profile->by_key);
    arena_free(&profile->arena);
}
