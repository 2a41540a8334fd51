#include "ext/query/pieces.h"

#include "decoder/base/cancellation.h"

// A column's value where all rows of the stream have the same; else absent.
static struct cell shared_value(const struct column *column, const struct stream *stream) {
    if (column->flags & IS_STREAM)
        return known(stream->number);
    if (column->flags & IS_CPU)
        return known(stream->cpu);
    if (column->flags & IS_FILE)
        return text(stream->input->recording->path);
    return WHEN(column->flags & IS_BUFFER, text(stream->buffer));
}

static bool accepts_stream(const struct filter *filter, const struct stream *stream) {
    FOR_EACH_TEST (test, filter) {
        struct cell shared = shared_value(tested_column(filter, test), stream);
        if (shared.present && !test_accepts(test, shared))
            return false;
    }
    return true;
}

static struct window span_of(const struct stream *stream, size_t piece) {
    struct window span = {MOMENT_LAST, MOMENT_LAST};
    if (!failed())
        stream->source->time_span(stream, piece, &span);
    return span;
}

// The first of the stream's pieces at or after a slot.
static size_t piece_of_slot(const struct stream *stream, int64_t slot) {
    if (slot <= (int64_t)stream->first_slot)
        return 0;
    return MIN((size_t)slot - stream->first_slot, stream->piece_count);
}

static size_t next_piece_of(const struct pieces *pieces, const struct stream_range *range) {
    return pieces->request->descending ? range->end - 1 : range->first;
}

static void drop_next_piece(const struct pieces *pieces, struct stream_range *range) {
    if (pieces->request->descending)
        range->end--;
    else
        range->first++;
}

// Moves on to the next piece that may hold rows.
static void settle_range(const struct pieces *pieces, struct stream_range *range) {
    const struct source *source = range->stream->source;
    while (source->is_known_empty && range->first < range->end &&
           source->is_known_empty(range->stream, next_piece_of(pieces, range)))
        drop_next_piece(pieces, range);
    if (pieces->request->order != ORDER_BY_TIME || range->first == range->end)
        return;
    struct window span = span_of(range->stream, next_piece_of(pieces, range));
    range->next_time = pieces->request->descending ? span.until : span.since;
}

// For a stream in time order. Windows are mostly short, so this gallops to the end.
static void narrow_to_times(const struct pieces *pieces, struct stream_range *range) {
    const struct stream *stream = range->stream;
    struct window times = pieces->times;
    size_t first = PARTITION_POINT(i, range->first, range->end, span_of(stream, i).until < times.since);
    size_t step = 1;
    while (step < range->end - first && span_of(stream, first + step).since <= times.until)
        step *= 2;
    range->first = first;
    range->end = PARTITION_POINT(i, first + step / 2, MIN(first + step, range->end),
                                 span_of(stream, i).since <= times.until);
}

static bool add_stream(struct pieces *pieces, const struct stream *stream) {
    struct stream_range range = {.stream = stream,
                                 .first = piece_of_slot(stream, pieces->ids.since >> SLOT_SHIFT),
                                 .end = piece_of_slot(stream, (pieces->ids.until >> SLOT_SHIFT) + 1)};
    if (range.first >= range.end || !accepts_stream(&pieces->request->filter, stream))
        return true;
    if (pieces->bounds_times && stream->source->is_in_time_order(stream)) {
        narrow_to_times(pieces, &range);
    } else if (pieces->bounds_times) {
        range.checks_each_span = true;
        pieces->narrows_by_time = false;
    }
    settle_range(pieces, &range);
    pieces->total += range.end - range.first;
    return !failed() && (range.first == range.end || vector_push(&pieces->ranges, range));
}

static bool add_streams(struct pieces *pieces, const struct source *source) {
    FOR_EACH (input, &pieces->request->trace->inputs) {
        if (source->prepare && !source->prepare(*input))
            return false;
        FOR_EACH (stream, &(*input)->streams[source->kind])
            if (!add_stream(pieces, stream))
                return false;
    }
    return true;
}

static bool add_counted_streams(struct pieces *pieces) {
    const struct request *request = pieces->request;
    const struct source *counted = counted_form_of(request->table->source);
    if (!counted || !trace_holds(request->trace, counted))
        return true;
    if (request->is_counted || request->table->is_summary)
        return add_streams(pieces, counted);
    return fail(
        "%s holds a %s, which keeps counts but no order; use etm_summary, etm_block, etm_edge or a profile export",
        request->trace->path, counted->name);
}

bool pieces_start(struct pieces *pieces, const struct request *request) {
    const struct table *table = request->table;
    *pieces = (struct pieces){.request = request,
                              .id_column = table_column_with(table, IS_ID),
                              .time_column = table_column_with(table, IS_TIME)};
    if (table->prepare && !table->prepare(request))
        return false;
    pieces->bounds_ids = filter_bounds(&request->filter, pieces->id_column, &pieces->ids);
    pieces->bounds_times = filter_bounds(&request->filter, pieces->time_column, &pieces->times);
    pieces->narrows_by_time = pieces->bounds_times;
    if (pieces->ids.since > pieces->ids.until || pieces->times.since > pieces->times.until)
        return true;
    return add_streams(pieces, table->source) && add_counted_streams(pieces);
}

static bool comes_sooner(const struct pieces *pieces, const struct stream_range *a,
                         const struct stream_range *b) {
    return pieces->request->descending ? a->next_time > b->next_time : a->next_time < b->next_time;
}

static struct stream_range *next_range(struct pieces *pieces) {
    struct stream_range *best = NULL;
    for (size_t i = pieces->spent_ranges; i < pieces->ranges.count; i++) {
        size_t index = pieces->request->descending ? pieces->ranges.count - 1 - i : i;
        struct stream_range *range = &pieces->ranges.items[index];
        if (range->first == range->end)
            pieces->spent_ranges += i == pieces->spent_ranges;
        else if (pieces->request->order == ORDER_BY_ID)
            return range;
        else if (!best || comes_sooner(pieces, range, best))
            best = range;
    }
    return best;
}

static struct chosen_piece take_piece(struct pieces *pieces, struct stream_range *range) {
    struct chosen_piece chosen = {
        .stream = range->stream, .piece = next_piece_of(pieces, range), .time = range->next_time};
    size_t left_before = range->end - range->first;
    drop_next_piece(pieces, range);
    settle_range(pieces, range);
    pieces->done += left_before - (range->end - range->first);
    if (pieces->total > 1)
        report_progress((double)pieces->done / (double)pieces->total);
    return chosen;
}

static bool may_hold_wanted_times(const struct pieces *pieces, const struct chosen_piece *chosen) {
    struct window span = span_of(chosen->stream, chosen->piece);
    return span.since <= pieces->times.until && span.until >= pieces->times.since;
}

bool pieces_next(struct pieces *pieces, struct chosen_piece *chosen) {
    while (!failed()) {
        struct stream_range *range = next_range(pieces);
        if (!range)
            return false;
        *chosen = take_piece(pieces, range);
        if (!range->checks_each_span || may_hold_wanted_times(pieces, chosen))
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
    remaining->reader = all->reader;
    remaining->count = 0;
    FOR_EACH_TEST (test, all) {
        bool is_narrowed = (pieces->bounds_ids && test->column == pieces->id_column) ||
                           (pieces->narrows_by_time && test->column == pieces->time_column);
        if (!is_narrowed || !test_is_range(test))
            filter_add(remaining, *test);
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
