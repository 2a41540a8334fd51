// Record times, and the bounds on them that let a query skip pieces.
//
// Hardware writes records in time order, so a large recording is judged by the first record of each piece.
// If those are in order, any stray record between them is moved into order and marked as estimated: a skipped
// piece must not hide a row. Otherwise, and in small recordings, every record is looked at and none is moved.
#include "decoder/base/pipeline.h"
#include "decoder/recording/perf_format.h"
#include "decoder/spe/piece.h"

#define SMALL_RECORDING (4 * MIB)
enum { PROBE_SIZE = 256 };

static int64_t time_of(const struct time_conversion *conversion, const struct spe_record *record) {
    return spe_counter_of(record) ? counter_to_ns(conversion, record->timestamp) : MOMENT_FIRST;
}

// MOMENT_FIRST if the piece's first record has no time; MOMENT_LAST if there is no record.
static int64_t first_time(const struct stream *stream, size_t piece) {
    struct spe_batch *batch = spe_read_piece(stream, piece, PROBE_SIZE, WANT_RECORDS);
    if (batch && !batch->records.count) {
        batch_free(&batch->batch);
        batch = spe_read_piece(stream, piece, SIZE_MAX, WANT_RECORDS);
    }
    int64_t time = batch && batch->records.count
                       ? time_of(&stream->input->recording->time_conversion, batch->records.items)
                       : MOMENT_LAST;
    batch_free((struct batch *)batch);
    return time;
}

// With -k the side-band records are on another clock, which may or may not be near the trace's.
static bool check_clock(void *subject) {
    struct spe_stream *detail = subject;
    const struct recording *recording = detail->stream->input->recording;
    const struct event *event = recording_aux_event(recording);
    detail->has_clock =
        recording->time_conversion.known && (!event || !(event->flags & EVENT_USE_CLOCK_ID) ||
                                             recording_spans(recording, first_time(detail->stream, 0)));
    return !failed();
}

bool spe_has_clock(const struct stream *stream) {
    struct spe_stream *detail = stream->detail;
    return run_once(&detail->clock_checked, check_clock, detail) && detail->has_clock;
}

struct survey {
    struct spe_stream *detail;
    atomic_bool in_order;
};

static bool probe_piece(void *context, size_t piece) {
    struct spe_stream *detail = ((struct survey *)context)->detail;
    detail->spans[piece].since = first_time(detail->stream, piece);
    return !failed();
}

static bool measure_piece(void *context, size_t piece) {
    struct survey *survey = context;
    struct spe_batch *batch = spe_read_piece(survey->detail->stream, piece, SIZE_MAX, WANT_RECORDS);
    if (!batch)
        return false;
    struct window span = {MOMENT_LAST, MOMENT_FIRST};
    FOR_EACH (record, &batch->records) {
        int64_t time = time_of(&batch->batch.stream->input->recording->time_conversion, record);
        if (time < span.until)
            survey->in_order = false;
        span = (struct window){MIN(span.since, time), MAX(span.until, time)};
    }
    survey->detail->spans[piece] = span;
    batch_free(&batch->batch);
    return true;
}

// Stretches each span to the start of the next, if they are in order. Empty pieces start with their
// successor.
static bool chain_spans(struct window *spans, size_t count) {
    int64_t next = MOMENT_LAST;
    for (size_t i = count; i-- > 0; next = MIN(next, spans[i].since))
        if (spans[i].since != MOMENT_LAST && MAX(spans[i].since, spans[i].until) > next)
            return false;
    next = MOMENT_LAST;
    for (size_t i = count; i-- > 0; next = spans[i].since)
        spans[i] = (struct window){MIN(spans[i].since, next), next};
    return true;
}

static bool is_small(const struct recording *recording) {
    uint64_t size = 0;
    FOR_EACH (fragment, &recording->fragments) {
        size += fragment->bytes.size;
        if (size > SMALL_RECORDING)
            return false;
    }
    return true;
}

static bool find_spans(void *subject) {
    struct spe_stream *detail = subject;
    size_t count = detail->pieces.count;
    struct worker_pool *workers = detail->stream->input->workers;
    struct survey survey = {detail, true};
    if (!detail->spans && !(detail->spans = allocate(count, sizeof *detail->spans)))
        return false;
    for (size_t i = 0; i < count; i++)
        detail->spans[i] = (struct window){MOMENT_FIRST, MOMENT_FIRST};
    detail->in_time_order = true;
    if (!spe_has_clock(detail->stream))
        return !failed();
    if (!is_small(detail->stream->input->recording) &&
        run_in_parallel(workers, count, probe_piece, &survey) && detail->spans[0].since != MOMENT_FIRST &&
        chain_spans(detail->spans, count))
        return true;
    if (failed() || !run_in_parallel(workers, count, measure_piece, &survey))
        return false;
    detail->in_time_order = survey.in_order && chain_spans(detail->spans, count);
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

static bool move_into_order(struct spe_batch *batch, struct window span) {
    struct note moved = {NOTE_time_disorder, batch->fragment->cpu, batch->file_offset, 0, NULL};
    FOR_EACH (record, &batch->records) {
        // One that jumps ahead must not drag its successors along.
        bool jumps_ahead = record != vector_last(&batch->records) && record[1].time >= span.since &&
                           record[1].time < record->time;
        if (record->time < span.since || record->time > span.until || jumps_ahead) {
            record->time = span.since;
            record->present |= HAS_ESTIMATED_TIME;
            moved.amount++;
        }
        span.since = record->time;
    }
    return !moved.amount || notes_add(&batch->batch.notes, moved);
}

// A piece that is in order within itself and with the next needs no survey of the others.
static bool is_plainly_in_order(const struct spe_batch *batch) {
    int64_t latest = MOMENT_FIRST;
    FOR_EACH (record, &batch->records) {
        if (record->time < latest)
            return false;
        latest = record->time;
    }
    size_t next = batch->batch.piece + 1;
    if (next == batch->batch.stream->piece_count)
        return true;
    int64_t following = first_time(batch->batch.stream, next);
    return following != MOMENT_LAST && latest <= following;
}

bool spe_set_times(struct spe_batch *batch) {
    const struct stream *stream = batch->batch.stream;
    const struct time_conversion conversion = stream->input->recording->time_conversion;
    struct spe_stream *detail = stream->detail;
    if (!spe_has_clock(stream))
        return !failed();
    FOR_EACH (record, &batch->records) {
        record->time = time_of(&conversion, record);
        record->present |= record->time != MOMENT_FIRST ? HAS_TIME : 0;
    }
    if ((!detail->spans_found.done && is_plainly_in_order(batch)) || !spe_is_in_time_order(stream))
        return !failed();
    return move_into_order(batch, detail->spans[batch->batch.piece]);
}
