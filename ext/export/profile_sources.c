// Fills profiles from ETM trace, SPE records or samples.
#include "decoder/resolve/look_up.h"
#include "ext/export/profile.h"
#include "ext/tables/all_tables.h"

#include <elf.h>

// Rows start with a place, in two columns.
enum { MAPPING, PC, AFTER_PLACE };

static bool is_kind(struct cell kind, const char *name) {
    return kind.present && strcmp(cell_text(kind), name) == 0;
}

// Records weigh the same, unless their recordings were sampled at different rates.
static uint64_t weight_of(const struct profiles *profiles, struct cell period) {
    return period.present && profiles->weighs_by_period ? (uint64_t)period.value : 1;
}

// Where the kind of a branch was not recorded, one into the middle of another function is a return.
static bool looks_like_return(struct location from, struct location to) {
    const struct symbol *symbol = location_symbol(to);
    return symbol && symbol->address != to.address && symbol != location_symbol(from);
}

static bool add_block(void *profiles, const struct cell *cells) {
    enum { LAST_PC = AFTER_PLACE, KIND, COUNT, TAKEN };
    struct location start = location_in_row(profiles, cells);
    uint64_t length = (uint64_t)cells[LAST_PC].value - (uint64_t)cells[PC].value,
             count = (uint64_t)cells[COUNT].value;
    struct location last = {.binary = start.binary, .address = start.address + length};
    uint64_t fell_through = is_kind(cells[KIND], "conditional") ? count - (uint64_t)cells[TAKEN].value : 0;
    return profiles_add(profiles, PART_RANGE, start, length, count) &&
           profiles_add(profiles, PART_FALL_THROUGH, last, 0, fell_through);
}

static bool add_edge(void *profiles, const struct cell *cells) {
    enum { TARGET = AFTER_PLACE, KIND = 2 * AFTER_PLACE, COUNT };
    struct cell kind = cells[KIND];
    if (!is_kind(kind, "jump") && !is_kind(kind, "conditional") && !is_kind(kind, "call") &&
        !is_kind(kind, "return"))
        return true;
    return profiles_add_branch(profiles,
                               (struct counted_branch){.from = location_in_row(profiles, cells),
                                                       .to = location_in_row(profiles, cells + TARGET),
                                                       .count = (uint64_t)cells[COUNT].value,
                                                       .is_return = is_kind(kind, "return")});
}

static bool has_only_a64(const struct profiles *profiles) {
    FOR_EACH (profile, &profiles->list)
        if (profile->elf->machine != EM_AARCH64)
            return false;
    return true;
}

static bool collect_etm(struct profiles *profiles) {
    static const char *const block_columns[] = {"mapping_id", "pc",          "last_pc", "kind",
                                                "count",      "taken_count", NULL};
    static const char *const edge_columns[] = {"from_mapping_id", "from_pc", "to_mapping_id", "to_pc", "kind",
                                               "count",           NULL};
    if (!profiles->wants_blocks && has_only_a64(profiles))
        return profiles_collect_runs(profiles);
    struct request blocks, edges;
    if (!request_part_of_any_binary(&blocks, profiles->part, &etm_block_table) ||
        !select_each(&blocks, block_columns, add_block, profiles))
        return false;
    return request_part_of_any_binary(&edges, profiles->part, &etm_edge_table) &&
           select_each(&edges, edge_columns, add_edge, profiles);
}

static bool add_address(void *profiles, const struct cell *cells) {
    return profiles_add(profiles, PART_ADDRESS, location_in_row(profiles, cells), 0,
                        (uint64_t)cells[AFTER_PLACE].value);
}

static bool collect_addresses(struct profiles *profiles, struct request *summary,
                              const char *scaled_measure) {
    const char *columns[] = {"mapping_id", "pc", profiles->weighs_by_period ? scaled_measure : "samples",
                             NULL};
    return select_each(summary, columns, add_address, profiles);
}

static struct place target_of(const struct profiles *profiles, struct place from, uint64_t target,
                              struct cell pid, struct cell time) {
    if (from.mapping && target >= from.mapping->region.start && target < from.mapping->region.end)
        return place_in(from.mapping, target);
    return look_up_address(profiles->part->trace, pid, target, time).place;
}

static bool add_spe_branch(void *profiles, const struct cell *cells) {
    enum { PID = AFTER_PLACE, TIME, TARGET, PERIOD, MISPREDICTED, IS_RETURN, NOT_TAKEN };
    struct place from = place_in_row(profiles, cells);
    struct counted_branch branch = {.from = place_location(from),
                                    .count = weight_of(profiles, cells[PERIOD])};
    if (cells[NOT_TAKEN].value)
        return profiles_add(profiles, PART_FALL_THROUGH, branch.from, 0, branch.count);
    if (!cells[TARGET].present)
        return true;
    branch.to =
        place_location(target_of(profiles, from, (uint64_t)cells[TARGET].value, cells[PID], cells[TIME]));
    branch.mispredicted = cells[MISPREDICTED].value ? branch.count : 0;
    branch.is_return =
        cells[IS_RETURN].present ? cells[IS_RETURN].value : looks_like_return(branch.from, branch.to);
    return profiles_add_branch(profiles, branch);
}

static bool request_retired(struct request *request, const struct profiles *profiles,
                            const struct table *table) {
    static int64_t no = 0;
    return request_part_of_any_binary(request, profiles->part, table) &&
           request_except(request, "retired", &no, 1);
}

static bool collect_spe(struct profiles *profiles) {
    static const char *const columns[] = {"mapping_id", "pc",           "pid",    "time_ns",   "target_pc",
                                          "period",     "mispredicted", "return", "not_taken", NULL};
    struct request summary, branches;
    if (!request_retired(&summary, profiles, &spe_summary_table) ||
        !collect_addresses(profiles, &summary, "operations"))
        return false;
    return request_retired(&branches, profiles, &spe_record_table) &&
           request_equal(&branches, "operation", text("branch")) &&
           select_each(&branches, columns, add_spe_branch, profiles);
}

// A branch stack lists the latest branch first.
struct stack_reader {
    struct profiles *profiles;
    struct place later; // where the branch of the row before came from
};

static bool add_stack_entry(void *context, const struct cell *cells) {
    enum { TARGET = AFTER_PLACE, DEPTH = 2 * AFTER_PLACE, KIND, MISPREDICTED, PERIOD };
    struct stack_reader *reader = context;
    struct profiles *profiles = reader->profiles;
    struct place to = place_in_row(profiles, cells + TARGET), end = reader->later;
    reader->later = place_in_row(profiles, cells);

    struct counted_branch branch = {.from = place_location(reader->later),
                                    .to = place_location(to),
                                    .count = weight_of(profiles, cells[PERIOD])};
    branch.mispredicted = cells[MISPREDICTED].value ? branch.count : 0;
    branch.is_return =
        cells[KIND].present ? is_kind(cells[KIND], "return") : looks_like_return(branch.from, branch.to);
    bool is_run = cells[DEPTH].value > 0 && to.mapping == end.mapping && to.pc <= end.pc;
    if (is_run && !profiles_add(profiles, PART_RANGE, branch.to, end.pc - to.pc, branch.count))
        return false;
    return profiles_add_branch(profiles, branch);
}

static bool collect_samples(struct profiles *profiles) {
    static const char *const columns[] = {"from_mapping_id", "from_pc", "to_mapping_id",
                                          "to_pc",           "depth",   "kind",
                                          "mispredicted",    "period",  NULL};
    struct request summary, entries;
    if (!request_part_of_any_binary(&summary, profiles->part, &sample_summary_table) ||
        !collect_addresses(profiles, &summary, "period"))
        return false;
    return request_part_of_any_binary(&entries, profiles->part, &sample_branch_table) &&
           request_equal(&entries, "is_open_call", integer(0)) &&
           select_each(&entries, columns, add_stack_entry, &(struct stack_reader){.profiles = profiles});
}

bool profiles_collect(struct profiles *profiles) {
    const struct source *source = profiles->part->source;
    profiles->weighs_by_period = trace_periods_differ(profiles->part->trace);
    if (source->kind == SOURCE_ETM)
        return collect_etm(profiles);
    return source->kind == SOURCE_SPE ? collect_spe(profiles) : collect_samples(profiles);
}
