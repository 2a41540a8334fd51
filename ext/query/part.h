// Some rows of a batch, and how their columns are read.
#pragma once

#include "ext/query/table.h"
#include "ext/query/tuples.h"

enum { ROWS_AT_A_TIME = 256 };

// Says which columns some tuples hold, so that they can be read as a table's rows.
struct tuple_view {
    struct tuple_layout layout;
    const struct column *dimensions[MAX_TUPLE_KEYS], *measures[MAX_TUPLE_SUMS];
};

// A batch whose rows are tuples.
struct tuple_batch {
    struct batch batch;
    const uint64_t *tuples;
    size_t width;
};

// Rows rows[first] to rows[end - 1] of a batch or, without a list, rows `first` to `end - 1`.
struct part {
    struct batch *batch;
    const struct tuple_view *view; // set when the batch is a tuple_batch that stands for the table's rows
    const uint32_t *rows;
    size_t first, end;
    bool is_filtered;
};

// What reading a column takes besides the rows.
struct column_reader {
    const struct table *table;
    int64_t bucket_ns; // 0 when not given
};

static inline size_t part_row(const struct part *part, size_t at) {
    return part->rows ? part->rows[at] : at;
}

static inline const uint64_t *batch_tuple(const struct batch *batch, size_t row) {
    const struct tuple_batch *tuples = (const struct tuple_batch *)batch;
    return tuples->tuples + row * tuples->width;
}

// These give -1 for a column that the view lacks.
int view_key_of(const struct tuple_view *view, const struct column *column);
int view_sum_of(const struct tuple_view *view, const struct column *column);
// Whether the column can be read from the view's tuples, directly or through the carrier.
bool view_holds(const struct tuple_view *view, const struct table *table, const struct column *column);

// At most ROWS_AT_A_TIME rows.
void part_read(const struct column_reader *reader, const struct part *part, const struct column *column,
               const uint32_t *rows, size_t count, struct cell *cells);
struct cell part_read_one(const struct column_reader *reader, const struct part *part,
                          const struct column *column, size_t row);
