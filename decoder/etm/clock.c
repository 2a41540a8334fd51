#include "decoder/etm/clock.h"

#include "decoder/base/cancellation.h"

// A damaged timestamp spoils those after it up to the next sync point, so a probe covers several of those.
enum { PROBE_SIZE = 12 * KIB, LEAST_TIMESTAMPS_PROBED = 7, NEIGHBOURS = 3, PIECES_TO_TRY = 16 };

// What a probe finds instead of a time.
#define EMPTY_PIECE MOMENT_FIRST
#define NO_TIMESTAMP MOMENT_LAST

static bool is_in_order(const struct mark *marks, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (marks[i].value < marks[i - 1].value)
            return false;
    return true;
}

// Keeps as many marks as possible whose values never fall, and returns how many. The others are the strays.
static size_t drop_strays(struct mark *marks, size_t count) {
    // `ends[n]` is the mark with the least value that ends a run of n + 1.
    uint32_t *ends = is_in_order(marks, count) ? NULL : allocate(2 * count, sizeof *ends);
    if (!ends)
        return count;
    uint32_t *before = ends + count;
    size_t longest = 0;
    for (uint32_t mark = 0; mark < count; mark++) {
        size_t length = PARTITION_POINT(i, 0, longest, marks[ends[i]].value <= marks[mark].value);
        before[mark] = length ? ends[length - 1] : 0;
        ends[length] = mark;
        longest = MAX(longest, length + 1);
    }
    for (size_t i = longest - 1; i > 0; i--)
        ends[i - 1] = before[ends[i]];
    for (size_t i = 0; i < longest; i++)
        marks[i] = marks[ends[i]];
    free(ends);
    return longest;
}

// Here a mark's `after` is its packet's offset, and it is exact if no row lies between it and the handover.
static bool list_times(const struct packets *packets, const struct piece_bytes *loaded, mark_vector *times) {
    const struct time_conversion *conversion = &loaded->piece.stream->input->recording->time_conversion;
    bool has_rows = false;
    times->count = 0;
    FOR_EACH (packet, &packets->list) {
        bool makes_row = packet_elements(packet, loaded->piece.unit) || packet->type == PACKET_TRACE_ON;
        has_rows |= makes_row && packet->offset >= loaded->own_start;
        if (packet->type != PACKET_TIMESTAMP || !packet->value)
            continue;
        struct mark mark = {.after = packet->offset,
                            .is_exact = !has_rows,
                            .value = counter_to_ns(conversion, packet->value)};
        if (!vector_push(times, mark))
            return false;
    }
    return true;
}

static bool has_enough(const mark_vector *times, size_t handover) {
    bool passes_handover = false;
    FOR_EACH (time, times)
        passes_handover |= time->after >= handover;
    return passes_handover && times->count >= LEAST_TIMESTAMPS_PROBED;
}

// Leaves in `times` the timestamps at the start of the piece, or all of them.
static void read_times(const struct piece_bytes *loaded, bool wants_all, mark_vector *times) {
    for (size_t size = wants_all ? SIZE_MAX / 8 : PROBE_SIZE; !failed(); size *= 2) {
        struct packets packets;
        size_t end = loaded->own_start + size;
        if (packets_parse(&packets, loaded, end, PARSE_TO_FOLLOW))
            list_times(&packets, loaded, times);
        packets_free(&packets, loaded);
        if (has_enough(times, loaded->own_start) || end >= loaded->bytes.count)
            break;
    }
}

// Between the timestamps around the piece's first byte, by distance in bytes.
static int64_t time_at_handover(const mark_vector *times, size_t handover) {
    size_t next = PARTITION_POINT(i, 0, times->count, times->items[i].after < handover);
    if (next == times->count)
        return vector_last(times)->value;
    const struct mark *after = &times->items[next];
    if (next == 0 || after->is_exact)
        return after->value;
    const struct mark *before = after - 1;
    uint64_t span = (uint64_t)after->value - (uint64_t)before->value;
    double share = (double)(handover - before->after) / (double)(after->after - before->after);
    return (int64_t)((uint64_t)before->value + (uint64_t)((double)span * MIN(share, 0.999)));
}

// Reads all of a piece's timestamps or only the first ones, and goes by those within `bounds`.
struct probe_goal {
    bool reads_all, wants_last;
    struct window bounds;
};

#define ANY_TIME ((struct window){MOMENT_FIRST, MOMENT_LAST})

static void keep_within(mark_vector *times, struct window bounds) {
    size_t kept = 0;
    FOR_EACH (time, times)
        if (time->value >= bounds.since && time->value <= bounds.until)
            times->items[kept++] = *time;
    times->count = kept;
}

static int64_t probe(const struct stream *stream, size_t piece, struct probe_goal goal) {
    struct piece_bytes loaded;
    mark_vector times = {0};
    int64_t time = EMPTY_PIECE;
    if (piece_bytes_load(&loaded, stream, piece, LOAD_TO_PROBE) && loaded.start != NO_SYNC_FOUND) {
        read_times(&loaded, goal.reads_all, &times);
        time = NO_TIMESTAMP;
    }
    keep_within(&times, goal.bounds);
    times.count = drop_strays(times.items, times.count);
    if (times.items && times.count)
        time = time_at_handover(&times, goal.wants_last ? SIZE_MAX : loaded.own_start);
    vector_free(&times);
    piece_bytes_free(&loaded);
    return time;
}

static bool allocate_times(void *subject) {
    const struct stream *stream = subject;
    struct etm_stream *detail = stream->detail;
    detail->times = allocate(stream->piece_count + 1, sizeof *detail->times);
    return detail->times != NULL;
}

// NULL on failure.
static struct piece_times *times_of(const struct stream *stream, size_t piece) {
    struct etm_stream *detail = stream->detail;
    return run_once(&detail->times_allocated, allocate_times, (void *)stream) ? &detail->times[piece] : NULL;
}

// Threads that race work out the same time.
static int64_t remember(struct known_time *known, int64_t time) {
    atomic_store_explicit(&known->time, time, memory_order_relaxed);
    if (!failed())
        atomic_store_explicit(&known->is_known, true, memory_order_release);
    return time;
}

static int64_t probed_time(const struct stream *stream, size_t piece) {
    if (piece >= stream->piece_count || piece_is_known_empty(stream, piece))
        return EMPTY_PIECE;
    struct piece_times *times = times_of(stream, piece);
    if (!times)
        return EMPTY_PIECE;
    if (times->probed.is_known)
        return times->probed.time;
    int64_t time = probe(stream, piece, (struct probe_goal){.bounds = ANY_TIME});
    return failed() ? time : remember(&times->probed, time);
}

static bool is_time(int64_t time) {
    return time != EMPTY_PIECE && time != NO_TIMESTAMP;
}

// A few pieces with damaged timestamps must not drag half of the stream with them. Where a piece's first time
// does not fit between its neighbours', its first timestamp that does fit takes its place.
static int64_t checked_time(const struct stream *stream, size_t piece) {
    int64_t own = probed_time(stream, piece);
    if (!is_time(own))
        return own;
    struct mark around[2 * NEIGHBOURS + 1]; // `after` is NEIGHBOURS for the piece itself
    size_t count = 0;
    for (uint32_t i = 0; i < COUNT_OF(around); i++) {
        bool exists = piece + i >= NEIGHBOURS;
        around[count] = (struct mark){
            .after = i, .value = exists ? probed_time(stream, piece + i - NEIGHBOURS) : EMPTY_PIECE};
        count += is_time(around[count].value);
    }
    count = drop_strays(around, count);
    struct probe_goal goal = {.reads_all = true, .bounds = ANY_TIME};
    for (size_t i = 0; i < count; i++) {
        if (around[i].after == NEIGHBOURS)
            return own;
        if (around[i].after < NEIGHBOURS)
            goal.bounds.since = around[i].value;
        else
            goal.bounds.until = MIN(goal.bounds.until, around[i].value);
    }
    return probe(stream, piece, goal);
}

// Rows after a stream's last timestamp have its time. MOMENT_FIRST if it has none.
static int64_t last_time_before(const struct stream *stream, size_t end) {
    for (size_t piece = end; piece-- > 0 && !failed() && keep_going();)
        if (is_time(probed_time(stream, piece)))
            return probe(stream, piece,
                         (struct probe_goal){.reads_all = true, .wants_last = true, .bounds = ANY_TIME});
    return MOMENT_FIRST;
}

// The first time in pieces [first, end), kept within `bounds`.
static int64_t first_time_within(const struct stream *stream, size_t first, size_t end,
                                 struct window bounds) {
    bool has_rows = false;
    for (size_t piece = first; piece < end && !failed() && keep_going(); piece++) {
        int64_t time = checked_time(stream, piece);
        if (is_time(time))
            return MIN(MAX(time, bounds.since), bounds.until);
        has_rows |= time != EMPTY_PIECE;
    }
    if (!has_rows || bounds.until != MOMENT_LAST)
        return bounds.until;
    int64_t last = last_time_before(stream, first);
    return MAX(bounds.since, last);
}

// Bisects down to the piece. Each start time is held between those on the way, so they are in order.
static int64_t start_time(const struct stream *stream, size_t piece) {
    struct window bounds = {MOMENT_FIRST, MOMENT_LAST};
    for (size_t first = 0, end = stream->piece_count; piece < end;) {
        size_t middle = first + (end - first) / 2;
        struct piece_times *times = times_of(stream, middle);
        if (!times)
            break;
        int64_t time =
            times->start.is_known ? times->start.time : first_time_within(stream, middle, end, bounds);
        if (!times->start.is_known && !failed())
            remember(&times->start, time);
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
// it, by falling within the side-band records' times. Whether there are timestamps only the stream can say:
// an older perf on a newer kernel records the unit's configuration without them.
static bool check_clock(void *subject) {
    struct etm_layout *layout = subject;
    const struct recording *recording = layout->input->recording;
    const struct trace_unit *unit = recording->units.items;
    if (!unit || !recording->time_conversion.known)
        return true;
    bool is_vouched_for = unit->virtual_timestamps || recording->time_conversion.hz;
    bool has_more = true;
    for (size_t piece = 0, tried = 0; has_more && tried < PIECES_TO_TRY && !failed(); piece++) {
        has_more = false;
        FOR_EACH (stream, &layout->input->streams[SOURCE_ETM]) {
            int64_t time = probed_time(stream, piece);
            has_more |= piece < stream->piece_count;
            tried += time != EMPTY_PIECE;
            layout->has_clock = is_time(time) && (is_vouched_for || recording_spans(recording, time));
            if (layout->has_clock)
                return true;
        }
    }
    return !failed();
}

bool etm_has_clock(struct input *input) {
    struct etm_layout *layout = etm_layout_of(input);
    return run_once(&layout->clock_checked, check_clock, layout) && layout->has_clock;
}

bool etm_time_span(const struct stream *stream, size_t piece, struct window *span) {
    *span = (struct window){MOMENT_FIRST, MOMENT_FIRST};
    if (etm_has_clock(stream->input))
        span->since = start_time(stream, piece);
    if (span->since != MOMENT_FIRST)
        span->until = start_time(stream, piece + 1);
    return !failed();
}

static void note_strays(const struct builder *builder, size_t count) {
    const struct piece_bytes *loaded = builder->loaded;
    struct note note = {.kind = NOTE_stray_timestamp,
                        .cpu = loaded->piece.cpu,
                        .offset = file_offset_of(loaded, loaded->own_start),
                        .amount = count};
    if (count && builder->keeps_notes)
        notes_add(&builder->flow->batch.notes, note);
}

// Within a fragment the next piece goes straight on from this one.
static bool hands_over(const struct builder *builder) {
    return builder->loaded->own_end < builder->loaded->bytes.count;
}

// A timestamp there may be the neighbour's.
static bool is_at_handover(const struct builder *builder, uint32_t after) {
    return (after == builder->start.position && !builder->loaded->opens_fragment) ||
           (after == builder->end.position && hands_over(builder));
}

bool etm_set_times(const struct builder *builder) {
    struct flow *flow = builder->flow;
    struct input *input = flow->batch.stream->input;
    mark_vector *times = &flow->times;
    struct window span;
    if (!etm_time_span(flow->batch.stream, flow->batch.piece, &span) || span.since == MOMENT_FIRST ||
        !vector_reserve(times, flow->timestamps.count + 2))
        return !failed();
    times->items[times->count++] = (struct mark){.after = builder->start.position, .value = span.since};
    size_t strays = 0;
    FOR_EACH (timestamp, &flow->timestamps) {
        if (timestamp->after < builder->start.position || timestamp->after > builder->end.position)
            continue;
        int64_t time = counter_to_ns(&input->recording->time_conversion, (uint64_t)timestamp->value);
        if (time >= span.since && time <= span.until)
            times->items[times->count++] =
                (struct mark){.after = timestamp->after, .is_exact = true, .value = time};
        else
            strays += !is_at_handover(builder, timestamp->after);
    }
    size_t kept = drop_strays(times->items, times->count);
    note_strays(builder, strays + times->count - kept);
    times->count = kept;
    if (hands_over(builder) && span.until != MOMENT_LAST)
        times->items[times->count++] = (struct mark){.after = builder->end.position, .value = span.until};
    return !failed();
}
