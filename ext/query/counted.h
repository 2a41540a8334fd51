// Tables whose rows are counted on the workers: one per distinct key among another table's rows.
#pragma once

#include "ext/query/scan.h"

// All have the parameters trace, since_ns, until_ns and only_tid, in that order.
#define COUNTED_PARAMETERS                                                                                   \
    TRACE_PARAMETER, PARAMETER_COLUMN(since_ns, INTEGER, "count only from this time on"),                    \
        PARAMETER_COLUMN(until_ns, INTEGER, "count only before this time"),                                  \
        PARAMETER_COLUMN(only_tid, INTEGER, "count only this thread")

// A sum is computed only if a query uses its column.
struct counted_sum {
    const char *column;
    void (*read_many)(struct batch *batch, const uint32_t *rows, size_t count, struct cell *cells);
};

struct counted {
    const struct table *base;
    size_t key_count;

    // Keys are plain numbers, so that their order is the same in every run.
    void (*set_keys)(struct batch *batch, const uint32_t *rows, size_t count, uint64_t *tuples, size_t width);
    const struct counted_sum *sums;
    size_t sum_count;
};

struct counted_batch {
    struct tuple_batch tuples;
    const struct trace *trace;
    size_t key_count;
    int slot_of_sum[MAX_TUPLE_SUMS];
};

struct row_source *counted_source(const struct request *request, const struct counted *counted);

static inline struct cell counted_rows(struct batch *batch, const uint64_t *tuple) {
    return word(tuple[1 + ((struct counted_batch *)batch)->key_count]);
}

static inline struct cell counted_sum(struct batch *batch, const uint64_t *tuple, size_t sum) {
    const struct counted_batch *counted = (struct counted_batch *)batch;
    const uint64_t *sums = tuple + 2 + counted->key_count;
    int slot = counted->slot_of_sum[sum];
    return WHEN(slot >= 0 && sums[0] >> slot & 1, word(sums[1 + slot]));
}

// The first key is the recording, the process, and a byte for the table's own use.
enum { KEY_PROCESS, PID_SHIFT = 8, INPUT_SHIFT = 40 };

static inline void set_process_key(uint64_t *tuple, const struct input *input, const struct who *who,
                                   uint8_t own) {
    tuple[1 + KEY_PROCESS] =
        (uint64_t)input->number << INPUT_SHIFT | (uint64_t)(uint32_t)who->pid << PID_SHIFT | own;
}

static inline uint8_t counted_own_byte(const uint64_t *tuple) {
    return (uint8_t)tuple[1 + KEY_PROCESS];
}

static inline struct cell counted_pid(const uint64_t *tuple) {
    return known((int32_t)(tuple[1 + KEY_PROCESS] >> PID_SHIFT));
}

static inline struct cell counted_file(struct batch *batch, const uint64_t *tuple) {
    const struct trace *trace = ((struct counted_batch *)batch)->trace;
    return text(trace->inputs.items[tuple[1 + KEY_PROCESS] >> INPUT_SHIFT]->recording->path);
}

// A place takes two keys. No mapping has the id 0.
static inline void set_place_keys(uint64_t *tuple, size_t key, struct place place) {
    tuple[1 + key] = place.mapping ? (uint64_t)place.mapping->id : 0;
    tuple_set_key(tuple, key + 1, integer_if(place.known, (int64_t)place.pc));
}

static inline struct place counted_place(struct batch *batch, const uint64_t *tuple, size_t key) {
    struct cell mapping = tuple_key(tuple, key), pc = tuple_key(tuple, key + 1);
    return (struct place){mapping.value ? trace_mapping(((struct counted_batch *)batch)->trace, mapping.value)
                                        : NULL,
                          (uint64_t)pc.value, pc.present};
}
