#include "decoder/etm/calls.h"

#include "decoder/etm/stack_index.h"

// A thread, and where its last event was.
struct tracked_thread {
    const struct input *input;
    int32_t tid;
    const struct stream *only_stream; // NULL if it is followed from one stream to another
    struct thread_calls calls;
    const struct stream *stream;
    size_t piece;
    uint32_t turn;
};

// The state of one pass over a trace's events.
struct call_tracker {
    VECTOR(struct tracked_thread *) threads;
    struct map thread_by_key;
    struct arena arena;
    size_t drained;
    bool wants_times;
    struct stack_index *index; // NULL when the goal is rows
    struct activations activations;
};

struct call_tracker *call_tracker_new(struct call_stacks *stacks, call_vector *ended, unsigned wants) {
    struct call_tracker *tracker = NEW(struct call_tracker);
    if (!tracker)
        return NULL;
    tracker->activations.stacks = !ended || wants & WANT_STACKS ? stacks : NULL;
    tracker->activations.ended = ended;
    tracker->wants_times = wants & WANT_TIME;
    if (ended)
        return tracker;
    tracker->index = stack_index_new();
    if (tracker->index)
        return tracker;
    free(tracker);
    return NULL;
}

void call_tracker_free(struct call_tracker *tracker) {
    if (!tracker)
        return;
    stack_index_release(tracker->index);
    vector_free(&tracker->threads);
    map_free(&tracker->thread_by_key);
    arena_free(&tracker->activations.arena);
    arena_free(&tracker->arena);
    free(tracker);
}

static bool is_same_thread(const void *object, const void *wanted) {
    const struct tracked_thread *a = object, *b = wanted;
    return a->input == b->input && a->tid == b->tid && a->only_stream == b->only_stream;
}

// Only times can order a thread's events across streams, and every CPU has an idle thread of its own.
static struct tracked_thread *thread_of(struct call_tracker *tracker, const struct who *who, bool has_time) {
    struct tracked_thread wanted = {.input = who->stream->input,
                                    .tid = who->tid,
                                    .only_stream = has_time && who->tid > 0 ? NULL : who->stream};
    uint64_t key =
        hash_mix((uintptr_t)wanted.input ^ (uintptr_t)wanted.only_stream << 1, (uint32_t)wanted.tid);
    struct tracked_thread *thread = map_find(&tracker->thread_by_key, &key, is_same_thread, &wanted);
    if (thread)
        return thread;
    thread = ARENA_NEW(&tracker->arena, struct tracked_thread);
    if (!thread || !vector_push(&tracker->threads, thread))
        return NULL;
    *thread = wanted;
    return map_put(&tracker->thread_by_key, key, thread) ? thread : NULL;
}

// Ids order only within a stream, so an activation's range of ids stops where its thread moves.
static void migrate(struct thread_calls *calls) {
    for (struct activation *open = calls->state.top; open && !open->call->migrated; open = open->below) {
        open->call->migrated = true;
        open->call->end_id = calls->totals.last_id;
    }
}

// A worker that has run the turn before has the state already, if that was the same thread's.
static bool start_turn(struct call_tracker *tracker, struct tracked_thread *thread, const struct flow *flow,
                       uint32_t turn) {
    const struct batch *batch = &flow->batch;
    bool goes_on =
        thread->stream == batch->stream && thread->piece == batch->piece && thread->turn + 1 == turn;
    if (!tracker->index && thread->stream != batch->stream)
        migrate(&thread->calls);
    thread->stream = batch->stream;
    thread->piece = batch->piece;
    thread->turn = turn;
    return !tracker->index || goes_on || stack_index_add(tracker->index, batch, turn, thread->calls.state);
}

static void add_to_totals(const struct call_tracker *tracker, struct thread_totals *totals, struct flow *flow,
                          const struct call_event *event) {
    totals->instructions += event->instructions;
    bool is_exact;
    totals->has_time =
        tracker->wants_times && flow_time(flow, event->branch.position, &totals->time, &is_exact);
    totals->last_id = batch_id(&flow->batch, event->branch.position);
    if (flow->cycles.count == 0)
        return;
    uint32_t start = event == flow->events.items ? flow->events_start : event[-1].branch.position + 1;
    int64_t cycles = 0;
    totals->has_cycles |= flow_cycles(flow, start, event->branch.position, &cycles);
    totals->cycles += cycles;
}

bool call_tracker_add(struct call_tracker *tracker, struct flow *flow, size_t first, size_t end) {
    struct tracked_thread *thread = NULL;
    for (size_t i = first; i < end; i++) {
        const struct call_event *event = &flow->events.items[i];
        if (!thread || event->turn)
            thread = thread_of(tracker, event_who(flow, event), flow->times.count > 0);
        if (!thread || (event->turn && !start_turn(tracker, thread, flow, event->turn)))
            return false;
        if (!tracker->index)
            add_to_totals(tracker, &thread->calls.totals, flow, event);
        activations_apply(&tracker->activations, &thread->calls, flow, event);
    }
    return !failed();
}

bool call_tracker_drain(struct call_tracker *tracker) {
    if (tracker->drained == tracker->threads.count)
        return false;
    activations_end_all(&tracker->activations, &tracker->threads.items[tracker->drained++]->calls);
    return !failed();
}

bool call_tracker_publish(struct call_tracker *tracker, struct input *const *inputs, size_t count) {
    stack_index_finish(tracker->index, &tracker->activations.arena, inputs, count);
    return !failed();
}
