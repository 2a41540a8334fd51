#include "ext/query/counted.h"

enum { SINCE = 1, UNTIL, ONLY_TID };

struct counter {
    struct collector collector;
    const struct counted *counted;
    const struct counted_sum *sums[MAX_TUPLE_SUMS];
};

static void fill(const struct collector *collector, const struct part *part, const uint32_t *rows,
                 size_t count, uint64_t *tuples) {
    const struct counter *counter = (const struct counter *)collector;
    size_t width = tuple_width(&collector->layout), present = tuple_count_word(&collector->layout) + 1;
    counter->counted->set_keys(part->batch, rows, count, tuples, width);
    for (size_t slot = 0; slot < collector->layout.sums; slot++) {
        struct cell cells[ROWS_AT_A_TIME];
        counter->sums[slot]->read_many(part->batch, rows, count, cells);
        for (size_t i = 0; i < count; i++) {
            uint64_t *sums = tuples + i * width + present;
            sums[0] = (slot ? sums[0] : 0) | (uint64_t)cells[i].present << slot;
            sums[1 + slot] = cells[i].present ? (uint64_t)cells[i].value : 0;
        }
    }
}

static bool is_used(const struct request *request, const char *name) {
    for (size_t i = 0; i < request->table->column_count; i++)
        if (request_uses(request, i) && strcmp(request->table->columns[i].name, name) == 0)
            return true;
    return false;
}

static void add_test(struct request *base, unsigned role, int64_t low, int64_t high) {
    base->filter.tests[base->filter.count++] =
        (struct test){.column = table_column_with(base->table, role), .low = low, .high = high};
    base->wants |= role == IS_TIME ? WANT_TIME : 0;
}

static void restrict_base(struct request *base, const struct cell *parameters) {
    if (parameters[SINCE].present)
        add_test(base, IS_TIME, MAX(parameters[SINCE].value, INT64_MIN + 1), INT64_MAX);
    if (parameters[UNTIL].present)
        add_test(base, IS_TIME, INT64_MIN + 1, MAX(parameters[UNTIL].value, INT64_MIN + 1) - 1);
    if (parameters[ONLY_TID].present)
        add_test(base, IS_TID, parameters[ONLY_TID].value, parameters[ONLY_TID].value);
}

struct row_source *counted_source(const struct request *request, const struct counted *counted) {
    struct tuple_source *source = tuple_source_new(&request->filter, NULL, sizeof(struct counted_batch));
    if (!source)
        return NULL;
    struct counted_batch *batch = (struct counted_batch *)source->batch;
    struct counter counter = {{{.keys = counted->key_count}, true, fill}, .counted = counted};
    batch->tuples.batch.first_rowid = first_rowid_of(request);
    batch->trace = request->trace;
    batch->key_count = counted->key_count;
    for (size_t i = 0; i < counted->sum_count; i++) {
        bool is_wanted = is_used(request, counted->sums[i].column);
        batch->slot_of_sum[i] = is_wanted ? (int)counter.collector.layout.sums : -1;
        if (is_wanted)
            counter.sums[counter.collector.layout.sums++] = &counted->sums[i];
    }
    struct request base = {.table = counted->base,
                           .trace = request->trace,
                           .filter.table = counted->base,
                           .wants = counted->base->rows};
    restrict_base(&base, request->parameters);
    if (!collect_pieces(&base, &counter.collector, &source->own_store)) {
        row_source_free(&source->base);
        return NULL;
    }
    source->end = source->own_store.count;
    return &source->base;
}
