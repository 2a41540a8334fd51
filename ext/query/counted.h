// Tables with one row per distinct place. They count by a few plain numbers on the workers, and work out
// names and lines afterwards, once for each place.
#pragma once

#include "ext/query/row_source.h"

// clang-format off
#define COUNTED_PARAMETERS \
    TRACE_PARAMETER, \
    PARAMETER_COLUMN(since_ns, INTEGER, "count only from this time on"), \
    PARAMETER_COLUMN(until_ns, INTEGER, "count only before this time"), \
    PARAMETER_COLUMN(only_tid, INTEGER, "count only this thread"), \
    PARAMETER_COLUMN(only_comm, TEXT, "count only threads of this name"), \
    PARAMETER_COLUMN(only_cpu, INTEGER, "count only this CPU")
// clang-format on

// How a counted table is made from the rows of another.
struct counted {
    const struct table *base;
    // Plain numbers, so that their order is the same in every run. The first is made by process_key.
    const struct column *dimensions;
    size_t dimension_count;
    // Each is added up only if a query uses the column of its name.
    const struct column *measures;
    size_t measure_count;
};

// The tuples that a counted table's accessors read.
struct counted_batch {
    struct tuple_batch tuples;
    const struct trace *trace;
    struct tuple_layout layout;
    int sum_of_measure[MAX_TUPLE_SUMS]; // -1 for one that was not added up
};

struct row_source *counted_source(const struct request *request, const struct counted *counted);

static inline struct cell counted_rows(struct batch *batch, const uint64_t *tuple) {
    return word(tuple[tuple_count_word(&((struct counted_batch *)batch)->layout)]);
}

static inline struct cell counted_sum(struct batch *batch, const uint64_t *tuple, size_t measure) {
    const struct counted_batch *counted = (struct counted_batch *)batch;
    int sum = counted->sum_of_measure[measure];
    return WHEN(sum >= 0, tuple_sum(&counted->layout, tuple, (size_t)sum));
}

// The first key is the recording, the process, and a byte for the table's own use.
enum { KEY_PROCESS, PID_SHIFT = 8, INPUT_SHIFT = 40 };

static inline struct cell process_key(const struct batch *batch, const struct who *who, uint8_t own) {
    return word((uint64_t)batch->stream->input->number << INPUT_SHIFT |
                (uint64_t)(uint32_t)who->pid << PID_SHIFT | own);
}

static inline uint8_t counted_own_byte(const uint64_t *tuple) {
    return (uint8_t)tuple_key(tuple, KEY_PROCESS).value;
}

static inline struct cell counted_pid(const uint64_t *tuple) {
    return known((int32_t)(tuple_key(tuple, KEY_PROCESS).value >> PID_SHIFT));
}

static inline struct cell counted_file(struct batch *batch, const uint64_t *tuple) {
    const struct trace *trace = ((struct counted_batch *)batch)->trace;
    return text(trace->inputs.items[tuple_key(tuple, KEY_PROCESS).value >> INPUT_SHIFT]->recording->path);
}

// A place takes two keys: its mapping's id, and its address.
static inline struct place counted_place(struct batch *batch, const uint64_t *tuple, size_t key) {
    return trace_place(((struct counted_batch *)batch)->trace, tuple_key(tuple, key),
                       tuple_key(tuple, key + 1));
}
