// Chooses the pieces that a request needs, in order, skipping by stream, id and time.
#pragma once

#include "ext/query/request.h"

// The pieces of one stream that are still to come.
struct stream_range {
    const struct stream *stream;
    size_t first, end;
    bool checks_each_span; // its times are not in order
    int64_t next_time;     // in time order: a bound on the rows still to come
};

// The pieces that a request needs, and how far it has come through them.
struct pieces {
    const struct request *request;
    int id_column, time_column;
    bool bounds_ids, bounds_times, narrows_by_time;
    struct window ids, times;
    VECTOR(struct stream_range) ranges;
    size_t spent_ranges, done, total;
};

// The next piece to decode.
struct chosen_piece {
    const struct stream *stream;
    size_t piece;
    int64_t time; // in time order: no row of this or a later piece comes before it
};

bool pieces_start(struct pieces *pieces, const struct request *request);
bool pieces_next(struct pieces *pieces, struct chosen_piece *chosen);
void pieces_free(struct pieces *pieces);

// The rows within the bounds on id and time; the tests that this settles are not among the remaining ones.
struct part pieces_narrow(const struct pieces *pieces, struct batch *batch);
void pieces_remaining_tests(const struct pieces *pieces, struct filter *remaining);

size_t count_pieces(const struct table *table, const struct trace *trace);
// Whether every stream of the table is in time order. Check failed().
bool is_in_time_order(const struct table *table, const struct trace *trace);

// NULL as the least.
static inline int64_t sort_value(const struct column *column, struct batch *batch, size_t row) {
    struct cell cell = column->read(batch, row);
    return cell.present ? cell.value : INT64_MIN;
}
