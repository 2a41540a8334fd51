// Puts SPE timestamps on the clock that perf record -k chose.
//
// The file converts the counter only to perf's own clock. But a record was made after tracing started and
// before the kernel announced it, and those two moments are on the chosen clock. So the first record of each
// tracing period bounds the clocks' offset from below, and the last from above. The offset changes no faster
// than NTP slews a clock, which carries each bound to the times around it. The estimate is midway.
#include "decoder/base/cancellation.h"
#include "decoder/recording/perf_format.h"
#include "decoder/spe/piece.h"

enum { MAX_PERIODS_READ = 4096, END_PROBE_SIZE = 1024, MILLION = 1000000 };
// Parts per million. NTP keeps to the first; chrony can go much faster while it catches up.
enum { USUAL_DRIFT = 500, LARGEST_DRIFT = 100000 };
// Limits that keep the arithmetic on damaged times from overflowing.
#define LATEST_PERF_TIME ((int64_t)1 << 59)
#define UNBOUNDED ((int64_t)1 << 62)

// Narrows a period to the start of tracing and, where only user space is traced, to its threads' switches.
static struct window bounds_of(const struct recording *recording, const struct fragment *period) {
    struct window bounds = {period->since, period->until};
    const struct task_switch *switches = recording->switches.items;
    int32_t cpu = period->cpu;
    size_t end = PARTITION_POINT(i, 0, recording->switches.count,
                                 switches[i].cpu < cpu ||
                                     (switches[i].cpu == cpu && switches[i].moment < bounds.until));
    size_t first = PARTITION_POINT(i, 0, end, switches[i].cpu < cpu || switches[i].moment < bounds.since);
    if (cpu < 0 || first == end)
        return bounds;
    bool is_user_only = recording_trace_event(recording, TRACE_SPE)->flags & EVENT_EXCLUDE_KERNEL;
    if (is_user_only && switches[end - 1].kind == SWITCH_OUT)
        bounds.until = switches[end - 1].moment;
    if (switches[first].kind != SWITCH_TRACE_START)
        return bounds;
    bool arrives = first + 1 < end && switches[first + 1].kind == SWITCH_IN &&
                   switches[first + 1].tid == switches[first].tid &&
                   switches[first + 1].other_tid == UNKNOWN_ID;
    bounds.since = switches[is_user_only && arrives ? first + 1 : first].moment;
    return bounds;
}

// The first or last record of a period.
struct edge {
    int64_t time;     // on perf's clock, or -1
    uint64_t user_pc; // or 0
};

static struct edge edge_of(const struct spe_clock *clock, const struct stream *stream,
                           const struct fragment *period, bool is_last) {
    uint64_t size = period->bytes.size;
    struct spe_piece piece = {.fragment = period, .start = 0, .end = size};
    if (is_last)
        piece.start = size - MIN(size, END_PROBE_SIZE);
    struct spe_batch *batch = spe_read(stream, &piece, is_last ? SIZE_MAX : END_PROBE_SIZE, WANT_RECORDS);
    struct edge edge = {.time = -1};
    if (batch && batch->records.count) {
        const struct spe_record *record = is_last ? vector_last(&batch->records) : batch->records.items;
        int64_t time = counter_to_ns(&clock->conversion, spe_counter_of(record));
        edge.time = spe_counter_of(record) && time < LATEST_PERF_TIME ? time : -1;
        edge.user_pc = spe_level_of(record) == 0 ? spe_virtual_address(record->addresses[ADDRESS_PC]) : 0;
    }
    batch_free((struct batch *)batch);
    return edge;
}

// Tracing starts early in an exec, long before the program does. Its first record comes after its mapping.
static int64_t after_first_mapping(const struct recording *recording, uint64_t pc, struct window bounds) {
    FOR_EACH (change, &recording->changes) {
        if (change->moment > bounds.until)
            break;
        if (change->kind == CHANGE_MAP && pc >= change->region.start && pc < change->region.end)
            return MAX(change->moment, bounds.since);
    }
    return bounds.since;
}

static bool add_period(struct spe_clock *clock, const struct stream *stream, const struct fragment *period) {
    const struct recording *recording = stream->input->recording;
    struct window bounds = bounds_of(recording, period);
    if (bounds.since < 0 || bounds.until < bounds.since || bounds.until >= UNBOUNDED)
        return true;
    struct edge opening = edge_of(clock, stream, period, false);
    int64_t first = opening.time, last = edge_of(clock, stream, period, true).time;
    if (first < 0 || last < first)
        return !failed();
    bool is_first_of_ring = period == recording->tracing_periods.items || period[-1].cpu != period->cpu;
    if (is_first_of_ring && opening.user_pc)
        bounds.since = after_first_mapping(recording, opening.user_pc, bounds);
    struct clock_offset start = {
        .time = first, .least = bounds.since - first, .most = UNBOUNDED, .periods_begun = 1};
    struct clock_offset end = {
        .time = last, .least = -UNBOUNDED, .most = bounds.until - last, .periods_begun = -1};
    return vector_push(&clock->offsets, start) && vector_push(&clock->offsets, end);
}

static int compare_times(const void *left, const void *right) {
    return COMPARE(((const struct clock_offset *)left)->time, ((const struct clock_offset *)right)->time);
}

static int64_t drift_between(const struct clock_offset *a, const struct clock_offset *b, int64_t drift) {
    return llabs(a->time - b->time) / (MILLION / drift);
}

static void narrow(struct clock_offset *offset, const struct clock_offset *neighbour, int64_t drift) {
    int64_t slack = drift_between(offset, neighbour, drift);
    offset->least = MAX(offset->least, neighbour->least - slack);
    offset->most = MIN(offset->most, neighbour->most + slack);
}

// False if the bounds contradict each other at that drift.
static bool spread_bounds(struct clock_offset *offsets, size_t count, int64_t drift) {
    for (size_t i = 1; i < count; i++)
        narrow(&offsets[i], &offsets[i - 1], drift);
    for (size_t i = count - 1; i > 0; i--)
        narrow(&offsets[i - 1], &offsets[i], drift);
    for (size_t i = 0; i < count; i++)
        if (offsets[i].least > offsets[i].most)
            return false;
    return true;
}

// Between two bounds the offset can stray by half their distance's drift, which matters where records lie.
static int64_t largest_error(const struct spe_clock *clock, int64_t drift, bool has_all_periods) {
    int64_t largest = 0;
    int open_periods = 0;
    FOR_EACH (offset, &clock->offsets) {
        int64_t error = (offset->most - offset->least) / 2;
        if (offset > clock->offsets.items && (open_periods > 0 || !has_all_periods))
            error = MAX(error, (offset[-1].most - offset[-1].least) / 2) +
                    drift_between(offset - 1, offset, drift) / 2;
        largest = MAX(largest, error + 1);
        open_periods += offset->periods_begun;
    }
    return largest;
}

// Takes the slowest drift that fits. None does if the clock was set during the recording.
static bool fit(struct spe_clock *clock, bool has_all_periods) {
    size_t count = clock->offsets.count, size = count * sizeof *clock->offsets.items;
    struct clock_offset *measured = allocate_uninitialised(size);
    if (!measured)
        return false;
    vector_sort(&clock->offsets, compare_times);
    memcpy(measured, clock->offsets.items, size);
    for (int64_t drift = USUAL_DRIFT; drift <= LARGEST_DRIFT && !clock->is_known; drift *= 5) {
        memcpy(clock->offsets.items, measured, size);
        clock->is_known = spread_bounds(clock->offsets.items, count, drift);
        if (clock->is_known)
            clock->error = largest_error(clock, drift, has_all_periods);
    }
    free(measured);
    return true;
}

static bool has_chosen_clock(const struct recording *recording) {
    FOR_EACH (event, &recording->events)
        if ((*event)->flags & EVENT_USE_CLOCK_ID)
            return true;
    return false;
}

bool spe_clock_find(struct spe_clock *clock, const struct input *input) {
    const struct recording *recording = input->recording;
    vector_free(&clock->offsets);
    clock->conversion = recording->time_conversion;
    clock->is_known = clock->conversion.known && !has_chosen_clock(recording);
    if (clock->is_known || !clock->conversion.known || !recording->timed || !input->streams[SOURCE_SPE].count)
        return true;
    size_t count = recording->tracing_periods.count, step = count / MAX_PERIODS_READ + 1;
    for (size_t i = 0; i < count; i += step)
        if (!keep_going() ||
            !add_period(clock, input->streams[SOURCE_SPE].items, &recording->tracing_periods.items[i]))
            return false;
    return !clock->offsets.count || fit(clock, step == 1);
}

static int64_t midway(const struct clock_offset *offset) {
    return offset->least + (offset->most - offset->least) / 2;
}

int64_t spe_clock_shift(const struct spe_clock *clock, int64_t perf_time) {
    const struct clock_offset *offsets = clock->offsets.items;
    size_t next = PARTITION_POINT(i, 1, clock->offsets.count, offsets[i].time <= perf_time);
    const struct clock_offset *before = &offsets[next - 1];
    __int128 time = (__int128)perf_time + midway(before);
    if (next < clock->offsets.count && perf_time > before->time) {
        __int128 change = midway(before + 1) - midway(before);
        time += change * (perf_time - before->time) / (before[1].time - before->time);
    }
    return (int64_t)MIN(MAX(time, MOMENT_FIRST + 1), MOMENT_LAST - 1);
}

bool counter_time(const struct input *input, uint64_t counter, int64_t *time) {
    const struct recording *recording = input->recording;
    if (!recording->time_conversion.known)
        return fail(
            "%s does not say how the counter becomes time; Linux perf does so when it records SPE or ETM",
            recording->path);
    if (!has_chosen_clock(recording)) {
        *time = counter_to_ns(&recording->time_conversion, counter);
        return true;
    }
    const struct spe_survey *survey = recording_has_trace(recording, TRACE_SPE) ? spe_survey_of(input) : NULL;
    if (!survey || !survey->clock.is_known)
        return fail("nothing in %s ties the counter to the clock chosen with -k; log that clock, or record "
                    "without -k",
                    recording->path);
    *time = spe_clock_time(&survey->clock, counter);
    return true;
}
