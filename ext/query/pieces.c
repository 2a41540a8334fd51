#include "ext/query/pieces.h"

#include "decoder/base/cancellation.h"

static bool accepts_stream(const struct request *request, const struct stream *stream) {
    for (const struct test *test = request->filter.tests;
         test < request->filter.tests + request->filter.count; test++) {
        unsigned flags = request->table->columns[test->column].flags;
        struct cell shared = flags & IS_STREAM   ? known(stream->number)
                             : flags & IS_CPU    ? known(stream->cpu)
                             : flags & IS_FILE   ? text(stream->input->recording->path)
                             : flags & IS_BUFFER ? text(stream->buffer)
                                                 : NO_VALUE;
        if (shared.present && !test_accepts(test, shared))
            return false;
    }
    return true;
}

static struct window span_of(const struct pieces *pieces, const struct stream *stream, size_t piece) {
    struct window span = {MOMENT_LAST, MOMENT_LAST};
    if (!failed())
        pieces->request->table->source->time_span(stream, piece, &span);
    return span;
}

static size_t piece_of_slot(const struct stream *stream, int64_t slot) {
    return slot <= (int64_t)stream->first_slot ? 0
                                               : MIN((size_t)slot - stream->first_slot, stream->piece_count);
}

static void skip_known_empty(const struct pieces *pieces, struct stream_range *range) {
    bool (*is_known_empty)(const struct stream *, size_t) = pieces->request->table->source->is_known_empty;
    bool descending = pieces->request->descending;
    while (is_known_empty && range->first < range->end &&
           is_known_empty(range->stream, descending ? range->end - 1 : range->first))
        descending ? range->end-- : range->first++;
    if (pieces->request->order == ORDER_BY_TIME && range->first < range->end)
        range->next_time = descending ? span_of(pieces, range->stream, range->end - 1).until
                                      : span_of(pieces, range->stream, range->first).since;
}

static bool add_stream(struct pieces *pieces, const struct stream *stream) {
    struct stream_range range = {stream, piece_of_slot(stream, pieces->ids.since >> SLOT_SHIFT),
                                 piece_of_slot(stream, (pieces->ids.until >> SLOT_SHIFT) + 1), false, 0};
    if (range.first >= range.end || !accepts_stream(pieces->request, stream))
        return true;
    range.checks_each_span =
        pieces->bounds_times && !pieces->request->table->source->is_in_time_order(stream);
    pieces->narrows_by_time &= !range.checks_each_span;
    if (pieces->bounds_times && !range.checks_each_span) {
        range.first = PARTITION_POINT(i, range.first, range.end,
                                      span_of(pieces, stream, i).until < pieces->times.since);
        // Windows are mostly short, so gallop to the end.
        size_t step = 1;
        while (step < range.end - range.first &&
               span_of(pieces, stream, range.first + step).since <= pieces->times.until)
            step *= 2;
        range.end = PARTITION_POINT(i, range.first + step / 2, MIN(range.first + step, range.end),
                                    span_of(pieces, stream, i).since <= pieces->times.until);
    }
    skip_known_empty(pieces, &range);
    pieces->total += range.end - range.first;
    return !failed() && (range.first == range.end || vector_push(&pieces->ranges, range));
}

bool pieces_start(struct pieces *pieces, const struct request *request) {
    const struct table *table = request->table;
    *pieces = (struct pieces){request, table_column_with(table, IS_ID), table_column_with(table, IS_TIME),
                              .done = 0};
    if (table->prepare && !table->prepare(request))
        return false;
    pieces->bounds_ids = filter_bounds(&request->filter, pieces->id_column, &pieces->ids);
    pieces->narrows_by_time = pieces->bounds_times =
        filter_bounds(&request->filter, pieces->time_column, &pieces->times);
    if (pieces->ids.since > pieces->ids.until || pieces->times.since > pieces->times.until)
        return true;
    FOR_EACH (input, &request->trace->inputs)
        FOR_EACH (stream, &(*input)->streams[table->source->kind])
            if (!add_stream(pieces, stream))
                return false;
    return true;
}

static struct stream_range *next_range(struct pieces *pieces) {
    bool descending = pieces->request->descending;
    struct stream_range *best = NULL;
    for (size_t i = pieces->spent_ranges; i < pieces->ranges.count; i++) {
        struct stream_range *range = &pieces->ranges.items[descending ? pieces->ranges.count - 1 - i : i];
        if (range->first == range->end)
            pieces->spent_ranges += i == pieces->spent_ranges;
        else if (pieces->request->order == ORDER_BY_ID)
            return range;
        else if (!best ||
                 (descending ? range->next_time > best->next_time : range->next_time < best->next_time))
            best = range;
    }
    return best;
}

bool pieces_next(struct pieces *pieces, struct chosen_piece *chosen) {
    for (struct stream_range *range; !failed() && (range = next_range(pieces));) {
        size_t before = range->end - range->first;
        *chosen = (struct chosen_piece){
            range->stream, pieces->request->descending ? --range->end : range->first++, range->next_time};
        skip_known_empty(pieces, range);
        pieces->done += before - (range->end - range->first);
        if (pieces->total > 1)
            report_progress((double)pieces->done / (double)pieces->total);
        struct window span =
            range->checks_each_span ? span_of(pieces, chosen->stream, chosen->piece) : pieces->times;
        if (span.since <= pieces->times.until && span.until >= pieces->times.since)
            return !failed();
    }
    return false;
}

void pieces_free(struct pieces *pieces) {
    vector_free(&pieces->ranges);
}

static void narrow_by(const struct column *column, struct window bounds, struct part *part) {
    part->first = PARTITION_POINT(i, part->first, part->end,
                                  sort_value(column, part->batch, i) < MAX(bounds.since, INT64_MIN + 1));
    part->end =
        PARTITION_POINT(i, part->first, part->end, sort_value(column, part->batch, i) <= bounds.until);
}

struct part pieces_narrow(const struct pieces *pieces, struct batch *batch) {
    struct part part = {.batch = batch, .end = batch->count};
    if (pieces->bounds_ids)
        narrow_by(&pieces->request->table->columns[pieces->id_column], pieces->ids, &part);
    if (pieces->narrows_by_time)
        narrow_by(&pieces->request->table->columns[pieces->time_column], pieces->times, &part);
    return part;
}

void pieces_remaining_tests(const struct pieces *pieces, struct filter *remaining) {
    const struct filter *all = &pieces->request->filter;
    remaining->table = all->table;
    remaining->count = 0;
    for (const struct test *test = all->tests; test < all->tests + all->count; test++) {
        bool is_narrowed = (pieces->bounds_ids && test->column == pieces->id_column) ||
                           (pieces->narrows_by_time && test->column == pieces->time_column);
        if (!is_narrowed || test->kind != TEST_RANGE || test->accepts_null)
            remaining->tests[remaining->count++] = *test;
    }
}

size_t count_pieces(const struct table *table, const struct trace *trace) {
    size_t count = 0;
    if (!table->open)
        FOR_EACH (input, &trace->inputs)
            FOR_EACH (stream, &(*input)->streams[table->source->kind])
                count += stream->piece_count;
    return count;
}

bool is_in_time_order(const struct table *table, const struct trace *trace) {
    FOR_EACH (input, &trace->inputs)
        FOR_EACH (stream, &(*input)->streams[table->source->kind])
            if (!table->source->is_in_time_order(stream))
                return false;
    return true;
}
