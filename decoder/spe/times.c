// Record times, and the bounds on them that let a query skip pieces.
//
// Hardware writes records in time order, but a stray timestamp can lie anywhere and a skipped piece must not
// hide it. So the first query that needs bounds reads every timestamp of the stream, on all workers.
#include "decoder/base/pipeline.h"
#include "decoder/spe/piece.h"

static int64_t time_of(const struct spe_clock *clock, uint64_t counter) {
    return counter ? spe_clock_time(clock, counter) : MOMENT_FIRST;
}

// The state of finding one stream's bounds.
struct measurement {
    struct spe_stream *detail;
    const struct spe_clock *clock;
    atomic_bool pieces_are_in_order; // each within itself
};

static bool measure_piece(void *context, size_t piece) {
    struct measurement *measurement = context;
    struct spe_batch *batch = spe_read_piece(measurement->detail->stream, piece, SIZE_MAX, WANT_RECORDS);
    if (!batch)
        return false;
    const struct spe_clock clock = *measurement->clock;
    struct window span = {MOMENT_LAST, MOMENT_FIRST};
    FOR_EACH (record, &batch->records) {
        int64_t time = time_of(&clock, spe_counter_of(record));
        if (time < span.until)
            measurement->pieces_are_in_order = false;
        span = (struct window){MIN(span.since, time), MAX(span.until, time)};
    }
    measurement->detail->spans[piece] = span;
    batch_free(&batch->batch);
    return true;
}

static bool follow_each_other(const struct window *spans, size_t count) {
    int64_t latest = MOMENT_FIRST;
    for (size_t i = 0; i < count; i++) {
        if (spans[i].since < latest)
            return false;
        latest = MAX(latest, spans[i].until);
    }
    return true;
}

// In a stream that is in order, the bounds of an empty piece must be in order too.
static void place_empty_spans(struct window *spans, size_t count) {
    int64_t latest = MOMENT_FIRST;
    for (size_t i = 0; i < count; i++) {
        if (spans[i].since > spans[i].until)
            spans[i] = (struct window){latest, latest};
        latest = spans[i].until;
    }
}

static bool find_spans(void *subject) {
    struct spe_stream *detail = subject;
    const struct input *input = detail->stream->input;
    const struct spe_survey *survey = spe_survey_of(input);
    size_t count = detail->pieces.count;
    if (!detail->spans)
        detail->spans = allocate(count, sizeof *detail->spans);
    if (!survey || !detail->spans)
        return false;
    for (size_t i = 0; i < count; i++)
        detail->spans[i] = (struct window){MOMENT_FIRST, MOMENT_FIRST};
    struct measurement measurement = {.detail = detail, .clock = &survey->clock, .pieces_are_in_order = true};
    if (survey->clock.is_known && !run_in_parallel(input->workers, count, measure_piece, &measurement))
        return false;
    detail->in_time_order = measurement.pieces_are_in_order && follow_each_other(detail->spans, count);
    if (detail->in_time_order)
        place_empty_spans(detail->spans, count);
    return true;
}

bool spe_is_in_time_order(const struct stream *stream) {
    struct spe_stream *detail = stream->detail;
    return run_once(&detail->spans_found, find_spans, detail) && detail->in_time_order;
}

bool spe_time_span(const struct stream *stream, size_t piece, struct window *span) {
    struct spe_stream *detail = stream->detail;
    if (!run_once(&detail->spans_found, find_spans, detail))
        return false;
    *span = detail->spans[piece];
    return true;
}

void spe_set_times(struct spe_batch *batch) {
    const struct spe_clock clock = batch->survey->clock;
    if (!clock.is_known)
        return;
    FOR_EACH (record, &batch->records) {
        uint64_t counter = spe_counter_of(record);
        record->time = time_of(&clock, counter);
        record->present |= counter ? HAS_TIME : 0;
    }
}
