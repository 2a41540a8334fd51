#include "decoder/etm/clock.h"

#include "decoder/base/cancellation.h"

enum { CONFIG_TIMESTAMPS = 1 << 11, PROBE_SIZE = 1024, PIECES_TO_TRY = 16 };

// What a probe finds instead of a time.
#define EMPTY_PIECE MOMENT_FIRST
#define NO_TIMESTAMP MOMENT_LAST

// Between the timestamps around the piece's first byte, by distance in bytes.
static int64_t time_at_handover(const struct packets *packets, const struct piece_bytes *loaded,
                                bool *is_final) {
    const struct time_conversion *conversion = &loaded->piece.stream->input->recording->time_conversion;
    int64_t before = NO_TIMESTAMP;
    size_t before_at = 0;
    FOR_EACH (packet, &packets->list) {
        if (packet->type != PACKET_TIMESTAMP || !packet->value)
            continue;
        int64_t time = counter_to_ns(conversion, packet->value);
        *is_final = packet->offset >= loaded->own_start;
        if (*is_final && before >= time)
            return time;
        if (*is_final)
            return before +
                   (int64_t)(((double)time - (double)before) * (double)(loaded->own_start - before_at) /
                             (double)(packet->offset - before_at));
        before = time;
        before_at = packet->offset;
    }
    return before;
}

static int64_t probe(const struct stream *stream, size_t piece) {
    struct piece_bytes loaded;
    int64_t time = EMPTY_PIECE;
    bool is_final = false;
    if (piece_bytes_load(&loaded, stream, piece, LOAD_TO_PROBE) && loaded.start != NO_SYNC_FOUND)
        for (size_t size = PROBE_SIZE, end = 0; !is_final && end < loaded.bytes.count && !failed();
             size *= 4) {
            struct packets packets;
            end = loaded.own_start + size;
            if (packets_parse(&packets, &loaded, end, false))
                time = time_at_handover(&packets, &loaded, &is_final);
            packets_free(&packets, &loaded);
        }
    piece_bytes_free(&loaded);
    return time;
}

// Map values cannot be 0, so each time takes two entries.
static bool recall(struct etm_stream *detail, const struct map *times, size_t piece, int64_t *time) {
    pthread_mutex_lock(&detail->lock);
    uint64_t high = map_number(times, 2 * piece), low = map_number(times, 2 * piece + 1);
    pthread_mutex_unlock(&detail->lock);
    *time = (int64_t)((high - 1) << 32 | (low - 1));
    return high && low;
}

static int64_t remember(struct etm_stream *detail, struct map *times, size_t piece, int64_t time) {
    pthread_mutex_lock(&detail->lock);
    if (!failed() && map_put_number(times, 2 * piece, ((uint64_t)time >> 32) + 1))
        map_put_number(times, 2 * piece + 1, (uint64_t)(uint32_t)time + 1);
    pthread_mutex_unlock(&detail->lock);
    return time;
}

static int64_t probed_time(const struct stream *stream, size_t piece) {
    struct etm_stream *detail = stream->detail;
    int64_t time;
    if (piece >= stream->piece_count || piece_is_known_empty(stream, piece))
        return EMPTY_PIECE;
    return recall(detail, &detail->probed_times, piece, &time)
               ? time
               : remember(detail, &detail->probed_times, piece, probe(stream, piece));
}

static bool is_time(int64_t time) {
    return time != EMPTY_PIECE && time != NO_TIMESTAMP;
}

// One damaged timestamp must not drag half of the stream with it.
static bool is_stray(const struct stream *stream, size_t piece, int64_t time) {
    int64_t before = probed_time(stream, piece - 1), after = probed_time(stream, piece + 1);
    return is_time(before) && is_time(after) && before <= after && (time < before || time > after);
}

// The first time in pieces [first, end), kept within `bounds`.
static int64_t first_time_within(const struct stream *stream, size_t first, size_t end,
                                 struct window bounds) {
    bool has_rows = false;
    for (size_t piece = first; piece < end && !failed() && keep_going(); piece++) {
        int64_t time = probed_time(stream, piece);
        if (is_time(time) && !is_stray(stream, piece, time))
            return MIN(MAX(time, bounds.since), bounds.until);
        has_rows |= time != EMPTY_PIECE;
    }
    return has_rows && bounds.until == MOMENT_LAST ? MAX(bounds.since, stream->input->recording->latest)
                                                   : bounds.until;
}

// Bisects down to the piece. Each start time is held between those on the way, so they are in order.
static int64_t start_time(const struct stream *stream, size_t piece) {
    struct etm_stream *detail = stream->detail;
    struct window bounds = {MOMENT_FIRST + 1, MOMENT_LAST};
    for (size_t first = 0, end = stream->piece_count; piece < end;) {
        size_t middle = first + (end - first) / 2;
        int64_t time;
        if (!recall(detail, &detail->start_times, middle, &time))
            time = remember(detail, &detail->start_times, middle,
                            first_time_within(stream, middle, end, bounds));
        if (piece <= middle) {
            end = middle;
            bounds.until = time;
        } else {
            first = middle + 1;
            bounds.since = time;
        }
    }
    return bounds.until;
}

// Few files say that the timestamps come from the counter that TIME_CONV describes, so the others must show
// it, by falling within the side-band records' times.
static bool check_clock(void *subject) {
    struct etm_layout *layout = subject;
    const struct recording *recording = layout->input->recording;
    const struct trace_unit *unit = recording->units.items;
    if (!unit || is_old_protocol(unit) || !(unit->config & CONFIG_TIMESTAMPS) ||
        !recording->time_conversion.known || !recording->timed)
        return true;
    bool has_more = true;
    for (size_t piece = 0, tried = 0; has_more && tried < PIECES_TO_TRY && !failed(); piece++) {
        has_more = false;
        FOR_EACH (stream, &layout->input->streams[SOURCE_ETM]) {
            int64_t time = probed_time(stream, piece);
            has_more |= piece < stream->piece_count;
            tried += time != EMPTY_PIECE;
            layout->has_clock =
                is_time(time) && (unit->virtual_timestamps || recording_spans(recording, time));
            if (layout->has_clock)
                return true;
        }
    }
    return !failed();
}

bool etm_has_clock(struct input *input) {
    return run_once(&etm_layout_of(input)->clock_checked, check_clock, etm_layout_of(input)) &&
           etm_layout_of(input)->has_clock;
}

bool etm_time_span(const struct stream *stream, size_t piece, struct window *span) {
    *span = (struct window){MOMENT_FIRST, MOMENT_FIRST};
    if (etm_has_clock(stream->input))
        *span = (struct window){start_time(stream, piece), start_time(stream, piece + 1)};
    return !failed();
}

bool etm_set_times(const struct builder *builder) {
    struct flow *flow = builder->flow;
    const struct time_conversion *conversion = &flow->batch.stream->input->recording->time_conversion;
    struct window span;
    if (!builder->has_clock || !etm_time_span(flow->batch.stream, flow->batch.piece, &span) ||
        !vector_reserve(&flow->times, flow->timestamps.count + 2))
        return !failed();
    mark_vector *times = &flow->times;
    times->items[times->count++] = (struct mark){builder->start.position, false, span.since};
    FOR_EACH (timestamp, &flow->timestamps) {
        int64_t time = counter_to_ns(conversion, (uint64_t)timestamp->value);
        if (timestamp->after >= builder->start.position && timestamp->after <= builder->end.position &&
            time >= vector_last(times)->value && time <= span.until)
            times->items[times->count++] = (struct mark){timestamp->after, true, time};
    }
    // Within a fragment the next piece goes straight on from here.
    if (builder->loaded->own_end < builder->loaded->bytes.count && span.until != MOMENT_LAST)
        times->items[times->count++] = (struct mark){builder->end.position, false, span.until};
    return true;
}
