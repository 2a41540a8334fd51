#include "ext/engine/counted.h"
#include "ext/tables/etm_common.h"

enum {
    KEY_PROCESS,
    KEY_START,
    KEY_FROM = KEY_START + 2,
    KEY_TO = KEY_FROM + 2,
    KEY_KIND = KEY_TO + 2,
    KEY_INSTRUCTIONS,
    KEY_COUNT
};

static void set_keys(struct batch *batch, const uint32_t *rows, size_t count, uint64_t *tuple, size_t width) {
    for (size_t i = 0; i < count; i++, tuple += width) {
        const struct step *branch = &FLOW->steps[rows[i]];
        uint32_t instructions = branch_instructions(FLOW, branch);
        bool has_start = instructions > 0 && branch != FLOW->storage.items;
        set_process_key(tuple, KEY_PROCESS, &step_link(FLOW, branch)->from->who);
        set_place_keys(tuple, KEY_START, has_start ? branch_to(FLOW, branch - 1) : (struct place){0});
        set_place_keys(tuple, KEY_FROM, branch_from(FLOW, branch));
        set_place_keys(tuple, KEY_TO, branch_to(FLOW, branch));
        tuple_set_key(tuple, KEY_KIND, integer(step_kind(branch)));
        tuple_set_key(tuple, KEY_INSTRUCTIONS, integer(instructions));
    }
}

// Like flow_fold, but rows must also have the same length. A gap may lack the address that would fix its
// start.
static size_t fold_runs(struct batch *batch, size_t first, size_t end, uint32_t *rows, uint32_t *weights) {
    enum { TABLE_BITS = 12 };
    struct seen {
        struct step run; // with its length for a position
        uint32_t output;
    } table[1 << TABLE_BITS];
    unsigned bits = end - first > 2048 ? TABLE_BITS : 6;
    memset(table, 0, sizeof *table << bits);
    size_t count = 0;
    for (size_t row = first; row < end; row++) {
        struct step run = FLOW->steps[row];
        run.position += 1 - branch_start(FLOW, &FLOW->steps[row]);
        struct seen *seen =
            &table[(run.from + run.to * 3 + run.position * 0x10001) * 0x9e3779b1 >> (32 - bits)];
        if (memcmp(&seen->run, &run, sizeof run) == 0 && step_kind(&run) != KIND_GAP) {
            weights[seen->output]++;
        } else {
            *seen = (struct seen){run, (uint32_t)count};
            rows[count] = (uint32_t)row;
            weights[count++] = 1;
        }
    }
    return count;
}

static struct feed *open(const struct request *request) {
    struct table branches = etm_branch_table;
    branches.fold = fold_runs;
    return counted_feed(request, &(struct counted){&branches, KEY_COUNT, set_keys, NULL, 0});
}

#define ROW const uint64_t *row = batch_tuple(batch, index)
// clang-format off
#define COLUMNS(X) \
    X(pid, INTEGER, 0, counted_pid(row, KEY_PROCESS), "process") \
    WHERE_COLUMNS(X, , counted_place(batch, row, KEY_START)) \
    X(instructions, INTEGER, 0, tuple_key(row, KEY_INSTRUCTIONS), "how many it has; with none, pc is NULL") \
    WHERE_COLUMNS(X, from_, counted_place(batch, row, KEY_FROM)) \
    WHERE_COLUMNS(X, to_, counted_place(batch, row, KEY_TO)) \
    X(kind, TEXT, 0, text(step_kind_name((enum step_kind)row[1 + KEY_KIND])), "what ends it, as in etm_branch") \
    X(count, INTEGER, 0, counted_rows(batch, row), "how often it ran") \
    X(file, TEXT, 0, counted_file(batch, row, KEY_PROCESS), "the recording's path")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {COUNTED_PARAMETERS, COLUMNS(DESCRIBE_COLUMN)};

const struct table etm_run_table = {
    .name = "etm_run",
    .description =
        "one row per distinct run of a process from one taken branch, exception or gap to the next",
    TABLE_COLUMNS(columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .open = open,
};
