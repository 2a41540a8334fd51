// Draws samples as slices: a frame lasts for as long as a thread's consecutive samples have it. A sample
// lasts until the thread's next, unless that is over twice the usual interval away; it then lasts the usual
// interval.
#include "ext/export/timeline.h"
#include "ext/tables/all_tables.h"

enum { PID, TID, COMM, TIME, STACK };
enum { INTERVALS_MEASURED = 100000, INTERVAL_OF_LONE_SAMPLES_NS = 1000 };

// Since when a frame has been on a thread's stack.
struct open_frame {
    int64_t start_ns, first_sample;
};

// A thread, as of its latest sample.
struct sampled_thread {
    struct track track;
    const struct call_stack *stack;
    VECTOR(struct open_frame) frames; // by depth
    int64_t time_ns, samples;
};

// The state of both passes: the first finds the usual interval.
struct slicer {
    struct timeline *timeline;
    const char *event;
    VECTOR(int64_t) intervals;
    int64_t interval_ns;
    VECTOR(struct sampled_thread) threads;
    struct map thread_numbers; // plus one
};

static struct sampled_thread *thread_of(struct slicer *slicer, const struct cell *cells) {
    uint64_t key = (uint64_t)cells[PID].value << 32 ^ (uint64_t)cells[TID].value;
    if (!map_number(&slicer->thread_numbers, key)) {
        struct track track = {.pid = cells[PID].value, .tid = cells[TID].value};
        if (!vector_push(&slicer->threads, (struct sampled_thread){.track = track}) ||
            !map_put_number(&slicer->thread_numbers, key, slicer->threads.count))
            return NULL;
    }
    return &slicer->threads.items[map_number(&slicer->thread_numbers, key) - 1];
}

static int64_t time_since(const struct sampled_thread *thread, struct cell time) {
    return (int64_t)((uint64_t)time.value - (uint64_t)thread->time_ns);
}

static bool measure_interval(void *context, const struct cell *cells) {
    struct slicer *slicer = context;
    struct sampled_thread *thread = thread_of(slicer, cells);
    if (!thread || !cells[TIME].present)
        return thread;
    if (thread->samples++ && !vector_push(&slicer->intervals, time_since(thread, cells[TIME])))
        return false;
    thread->time_ns = cells[TIME].value;
    return slicer->intervals.count < INTERVALS_MEASURED;
}

// Ends the thread's frames that `next` does not have.
static bool close_frames(struct slicer *slicer, struct sampled_thread *thread, const struct call_stack *next,
                         int64_t end_ns) {
    while (thread->stack) {
        const struct call_stack *frame = thread->stack;
        while (next && next->depth > frame->depth)
            next = next->caller;
        if (next == frame)
            break;
        struct open_frame opened = thread->frames.items[--thread->frames.count];
        struct slice slice = {.name = frame->name,
                              .start_ns = opened.start_ns,
                              .end_ns = end_ns,
                              .counted = "samples",
                              .count = thread->samples - opened.first_sample};
        if (!timeline_add(slicer->timeline, thread->track, slice))
            return false;
        thread->stack = frame->caller;
    }
    return true;
}

static bool close_all_frames(struct slicer *slicer, struct sampled_thread *thread) {
    return close_frames(slicer, thread, NULL,
                        (int64_t)((uint64_t)thread->time_ns + (uint64_t)slicer->interval_ns));
}

static bool add_sample(void *context, const struct cell *cells) {
    struct slicer *slicer = context;
    struct sampled_thread *thread = thread_of(slicer, cells);
    const struct call_stack *stack = cell_stack(cells[STACK]);
    if (!thread || !cells[TIME].present)
        return thread;
    bool has_paused = time_since(thread, cells[TIME]) / 2 > slicer->interval_ns;
    if (!(has_paused ? close_all_frames(slicer, thread)
                     : close_frames(slicer, thread, stack, cells[TIME].value)))
        return false;
    while (stack && thread->frames.count <= stack->depth)
        if (!vector_push(&thread->frames,
                         (struct open_frame){.start_ns = cells[TIME].value, .first_sample = thread->samples}))
            return false;
    thread->track.comm = cell_text(cells[COMM]);
    thread->stack = stack;
    thread->time_ns = cells[TIME].value;
    thread->samples++;
    return true;
}

// Tracepoints mark moments, and say nothing of the time between them.
static bool consider_event(void *context, const struct cell *cells) {
    struct slicer *slicer = context;
    const char *event = cell_text(cells[0]);
    const struct trace_part *part = &slicer->timeline->exporter->part;
    if (!event || (!part->filters[FILTER_EVENT].present && trace_has_tracepoint(part->trace, event)))
        return true;
    if (slicer->event)
        return fail("a timeline shows one event; choose it with event=, such as %s or %s", slicer->event,
                    event);
    slicer->event = event;
    return true;
}

static bool choose_event(struct slicer *slicer) {
    struct request events;
    return request_part(&events, &slicer->timeline->exporter->part, &sample_summary_table) &&
           select_each(&events, (const char *[]){"event", NULL}, consider_event, slicer);
}

static int compare_intervals(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static bool slice_samples(struct slicer *slicer) {
    struct trace_part part = slicer->timeline->exporter->part;
    part.filters[FILTER_EVENT] = text(slicer->event);
    struct request samples;
    if (!request_part(&samples, &part, &sample_table))
        return false;
    samples.order = ORDER_BY_TIME;
    if (!select_each(&samples, (const char *[]){"pid", "tid", "comm", "time_ns", NULL}, measure_interval,
                     slicer))
        return false;
    vector_sort(&slicer->intervals, compare_intervals);
    slicer->interval_ns = slicer->intervals.count ? slicer->intervals.items[slicer->intervals.count / 2]
                                                  : INTERVAL_OF_LONE_SAMPLES_NS;

    if (!select_each(&samples, (const char *[]){"pid", "tid", "comm", "time_ns", "stack", NULL}, add_sample,
                     slicer))
        return false;
    FOR_EACH (thread, &slicer->threads)
        if (!close_all_frames(slicer, thread))
            return false;
    return true;
}

bool timeline_add_samples(struct timeline *timeline) {
    struct slicer slicer = {.timeline = timeline};
    bool is_good = choose_event(&slicer) && (!slicer.event || slice_samples(&slicer));
    FOR_EACH (thread, &slicer.threads)
        vector_free(&thread->frames);
    vector_free(&slicer.threads);
    vector_free(&slicer.intervals);
    map_free(&slicer.thread_numbers);
    return is_good;
}
