#include "ext/export/runs.h"

#include "ext/query/counted.h"
#include "ext/tables/etm_common.h"

enum {
    KEY_START,
    KEY_FROM = KEY_START + 2,
    KEY_TO = KEY_FROM + 2,
    KEY_KIND = KEY_TO + 2,
    KEY_INSTRUCTIONS,
    KEY_PID
};

static void set_location_keys(uint64_t *tuple, size_t key, struct place place) {
    struct location location = place_location(place);
    tuple_set_key(tuple, key, integer((intptr_t)location.binary));
    tuple_set_key(tuple, key + 1, word(location.binary ? location.address : 0));
}

static struct location location_of(const uint64_t *tuple, size_t key) {
    return (struct location){(struct binary *)tuple_key(tuple, key).value,
                             (uint64_t)tuple_key(tuple, key + 1).value};
}

static void set_keys(struct batch *batch, const uint32_t *rows, size_t count, uint64_t *tuple, size_t width) {
    for (size_t i = 0; i < count; i++, tuple += width) {
        const struct step *branch = &FLOW->steps[rows[i]];
        uint32_t instructions = branch_instructions(FLOW, branch);
        bool has_start = instructions > 0 && branch != FLOW->storage.items;
        set_location_keys(tuple, KEY_START, has_start ? branch_to(FLOW, branch - 1) : (struct place){0});
        set_location_keys(tuple, KEY_FROM, branch_from(FLOW, branch));
        set_location_keys(tuple, KEY_TO, branch_to(FLOW, branch));
        tuple_set_key(tuple, KEY_KIND, integer(step_kind(branch)));
        tuple_set_key(tuple, KEY_INSTRUCTIONS, integer(instructions));
    }
}

static void set_keys_and_pid(struct batch *batch, const uint32_t *rows, size_t count, uint64_t *tuple,
                             size_t width) {
    set_keys(batch, rows, count, tuple, width);
    for (size_t i = 0; i < count; i++, tuple += width)
        tuple_set_key(tuple, KEY_PID, known(step_link(FLOW, &FLOW->steps[rows[i]])->from->who.pid));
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

static bool is_wanted(const uint64_t *tuple, struct cell pid) {
    return !pid.present ||
           (tuple_key(tuple, KEY_PID).present && tuple_key(tuple, KEY_PID).value == pid.value);
}

bool export_each_run(struct exporter *exporter,
                     bool (*visit)(const struct exporter *exporter, const struct run *run, void *state),
                     void *state) {
    struct table branches = etm_branch_table;
    branches.fold = fold_runs;
    bool by_pid = exporter->pid.present;
    struct counted runs = {
        .base = &branches, .key_count = KEY_PID + by_pid, .set_keys = by_pid ? set_keys_and_pid : set_keys};
    // Any counted table will do to name the parameters.
    struct request request = {.table = &etm_edge_table,
                              .trace = exporter->trace,
                              .parameters = {NO_VALUE, exporter->since_ns, exporter->until_ns},
                              .filter.table = &etm_edge_table};
    struct row_source *source = counted_source(&request, &runs);
    for (struct part part; source && !failed() && row_source_next(source, &part);)
        for (size_t i = part.first; i < part.end && !failed(); i++) {
            const uint64_t *tuple = batch_tuple(part.batch, part_row(&part, i));
            struct run run = {location_of(tuple, KEY_START),
                              location_of(tuple, KEY_FROM),
                              location_of(tuple, KEY_TO),
                              (enum step_kind)tuple_key(tuple, KEY_KIND).value,
                              (uint64_t)tuple_key(tuple, KEY_INSTRUCTIONS).value,
                              (uint64_t)counted_rows(part.batch, tuple).value};
            if (is_wanted(tuple, exporter->pid) && !visit(exporter, &run, state))
                break;
        }
    row_source_free(source);
    return !failed();
}
