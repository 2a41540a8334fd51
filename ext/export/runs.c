// Counts runs: the instructions from one taken branch to the next, with that branch.
#include "ext/export/profile.h"
#include "ext/tables/all_tables.h"
#include "ext/tables/etm_common.h"
#include "ext/tables/summary.h"

// The first branch of a piece may have no known start.
static struct place run_start(struct flow *flow, const struct step *branch) {
    bool has_start = branch_instructions(flow, branch) > 0 && branch != flow->storage.items;
    return has_start ? branch_to(flow, branch - 1) : (struct place){0};
}

#define ROW const struct step *row = &FLOW->steps[index]
// clang-format off
#define DIMENSIONS(X) \
    PLACE_KEYS(X, run_start_, run_start(FLOW, row)) \
    PLACE_KEYS(X, run_from_, branch_from(FLOW, row)) \
    PLACE_KEYS(X, run_to_, branch_to(FLOW, row)) \
    X(run_shape, INTEGER, FOLDABLE, word((uint64_t)branch_instructions(FLOW, row) << 8 | step_kind(row)), "")
// clang-format on

DIMENSIONS(DEFINE_READER)
static const struct column own_columns[] = {DIMENSIONS(DESCRIBE_COLUMN) ROW_COUNT_MEASURE(runs, "")};
enum { START, FROM = START + 2, TO = FROM + 2, SHAPE = TO + 2, COUNT };

// Like flow_fold, but rows must also have the same length. A gap may lack the address that would fix its
// start.
static size_t fold_runs(struct batch *batch, size_t first, size_t end, uint32_t *rows, uint32_t *weights) {
    enum { MOST_BITS = 12, FEW_ROWS = 2048, BITS_FOR_FEW = 6 };
    struct seen_run {
        struct step step; // with its length for a position
        uint32_t output;
    } seen_runs[1 << MOST_BITS];
    unsigned bits = end - first > FEW_ROWS ? MOST_BITS : BITS_FOR_FEW;
    memset(seen_runs, 0, sizeof *seen_runs << bits);
    size_t count = 0;
    for (size_t row = first; row < end; row++) {
        struct step step = FLOW->steps[row];
        step.position += 1 - branch_start(FLOW, &FLOW->steps[row]);
        uint32_t hash = (step.from + step.to * 3 + step.position * 0x10001) * 0x9e3779b1;
        struct seen_run *seen = &seen_runs[hash >> (32 - bits)];
        if (memcmp(&seen->step, &step, sizeof step) == 0 && step_kind(&step) != KIND_GAP) {
            weights[seen->output]++;
            continue;
        }
        *seen = (struct seen_run){.step = step, .output = (uint32_t)count};
        rows[count] = (uint32_t)row;
        weights[count++] = 1;
    }
    return count;
}

static bool add_run(void *profiles, const struct cell *cells) {
    enum step_kind kind = cells[SHAPE].value & STEP_KIND;
    uint64_t length = A64_SIZE * (((uint64_t)cells[SHAPE].value >> 8) - 1);
    struct counted_branch branch = {.from = location_in_row(profiles, cells + FROM),
                                    .to = location_in_row(profiles, cells + TO),
                                    .count = (uint64_t)cells[COUNT].value,
                                    .is_return = kind == KIND_RETURN};
    struct location start = location_in_row(profiles, cells + START);
    struct location last = {.binary = start.binary, .address = start.address + length};
    // An interrupt or a gap may come just after a branch that was not taken.
    bool fell_through = branch.from.binary == last.binary && branch.from.address == last.address + A64_SIZE;
    if (fell_through && !profiles_add(profiles, PART_FALL_THROUGH, last, 0, branch.count))
        return false;
    if (!profiles_add(profiles, PART_RANGE, start, length, branch.count))
        return false;
    return kind > KIND_RETURN || profiles_add_branch(profiles, branch);
}

bool profiles_collect_runs(struct profiles *profiles) {
    struct table table = {.name = "runs"};
    struct column columns[MAX_COLUMNS];
    struct summary_plan plan = {.table = &table,
                                .columns = columns,
                                .base = &etm_branch_table,
                                .borrowed = (const char *[]){NULL},
                                .own = own_columns,
                                .own_count = COUNT_OF(own_columns)};
    if (!summary_complete(&plan))
        return false;
    table.fold = fold_runs;
    const char *names[COUNT_OF(own_columns) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(own_columns); i++)
        names[i] = own_columns[i].name;
    struct request runs;
    return request_part_of_any_binary(&runs, profiles->part, &table) &&
           select_each(&runs, names, add_run, profiles);
}
