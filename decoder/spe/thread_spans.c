// Which thread each record belongs to, and so whose addresses it holds.
#include "decoder/spe/piece.h"

// What a record must have to join the current thread span.
struct membership {
    int32_t context, tid;
    bool is_guest, is_timed;
    struct window valid;
    uint64_t first_counter, counter_span; // timestamps that are known to fall within `valid`
};

static inline bool is_guest(const struct spe_batch *batch, const struct spe_record *record) {
    const uint32_t both_contexts = HAS_CONTEXT | HAS_CONTEXT_EL2;
    int32_t level = spe_level_of(record);
    if (level == 1)
        return batch->survey->host_is_at_el2 || record->present & HAS_CONTEXT_EL2;
    return level == 0 && (record->present & both_contexts) == both_contexts;
}

static bool is_within(struct window window, int64_t moment) {
    return moment >= window.since && moment <= window.until;
}

// `counter` is 0 for a record that only its fragment dates.
static struct window window_of(const struct spe_batch *batch, uint64_t counter) {
    if (!counter)
        return (struct window){batch->fragment->since, batch->fragment->until};
    int64_t time = spe_clock_time(&batch->survey->clock, counter);
    return (struct window){time, time};
}

// Another namespace's id still shows where one thread's records end. The switch records name the thread, and
// are asked about the middle record, which is furthest from a switch.
static int32_t tid_of_foreign_context(const struct spe_batch *batch, const struct spe_record *first,
                                      bool is_timed) {
    const struct stream *stream = batch->batch.stream;
    const struct spe_record *last = first;
    while (last < vector_last(&batch->records) && spe_context_of(last + 1) == spe_context_of(first))
        last++;
    uint64_t counter = is_timed ? spe_counter_of(first + (last - first) / 2) : 0;
    int64_t next_switch;
    int32_t tid = tid_on_cpu(&stream->input->processes, stream->cpu, window_of(batch, counter), &next_switch);
    bool is_outside_namespace = tid == 0 && spe_context_of(first) != 0;
    return is_outside_namespace ? UNKNOWN_ID : tid;
}

static int32_t tid_of_context(const struct spe_batch *batch, const struct spe_record *record, bool is_timed) {
    int32_t context = spe_context_of(record);
    if (batch->batch.stream->tid != UNKNOWN_ID)
        return batch->batch.stream->tid;
    if (context != UNKNOWN_ID && batch->survey->has_foreign_contexts)
        return tid_of_foreign_context(batch, record, is_timed);
    return context;
}

static bool add_thread_span(struct spe_batch *batch, struct membership *current, struct window window) {
    const struct stream *stream = batch->batch.stream;
    const struct processes *processes = &stream->input->processes;
    int32_t tid = current->tid;
    current->valid = (struct window){MOMENT_FIRST, MOMENT_LAST};
    if (tid == UNKNOWN_ID && current->context == UNKNOWN_ID) {
        int64_t next_switch;
        tid = tid_on_cpu(processes, stream->cpu, window, &next_switch);
        current->valid = (struct window){window.until, next_switch - 1};
    }
    struct who who = who_at(stream, stream->cpu, UNKNOWN_ID, tid, window.until, &current->valid);
    who.is_guest = current->is_guest;
    space_narrow_to_steady(who.space, window.until, &current->valid);
    space_narrow_to_steady(processes->spaces.items[0], window.until, &current->valid);
    return vector_push(&batch->thread_spans, (struct spe_thread_span){.who = who, .window = window});
}

// How far the counter can rise before a record needs another look. A thread span mostly lasts to the piece's
// end, and then no timestamp up to there need be converted.
static uint64_t counter_span_from(const struct spe_batch *batch, const struct spe_record *record,
                                  int64_t until) {
    size_t index = (size_t)(record - batch->records.items);
    for (size_t ahead = batch->records.count - 1 - index; ahead > 0; ahead /= 4) {
        uint64_t later = spe_counter_of(record + ahead);
        if (later <= record->timestamp)
            continue;
        struct window allowed = {window_of(batch, record->timestamp).since, until};
        if (is_within(allowed, window_of(batch, later).since))
            return later - record->timestamp;
    }
    return 0;
}

// Starts a thread span if the record needs one.
static bool admit(struct spe_batch *batch, struct membership *current, const struct spe_record *record,
                  uint64_t counter) {
    struct window window = window_of(batch, counter);
    bool is_same_context = spe_context_of(record) == current->context;
    bool is_same_kind = is_guest(batch, record) == current->is_guest && current->is_timed == (counter != 0);
    if (!is_same_context)
        current->tid = tid_of_context(batch, record, counter != 0);
    if (!is_same_context || !is_same_kind || (counter && !is_within(current->valid, window.since))) {
        current->context = spe_context_of(record);
        current->is_guest = is_guest(batch, record);
        current->is_timed = counter != 0;
        if (!add_thread_span(batch, current, window))
            return false;
    }
    current->first_counter = counter;
    current->counter_span = counter ? counter_span_from(batch, record, current->valid.until) : 0;
    return true;
}

bool spe_set_thread_spans(struct spe_batch *batch) {
    bool is_timed = batch->batch.stream->input->recording->timed && batch->survey->clock.is_known;
    struct membership current = {.context = INT32_MIN};
    FOR_EACH (record, &batch->records) {
        uint64_t counter = is_timed ? spe_counter_of(record) : 0;
        bool belongs = spe_context_of(record) == current.context &&
                       counter - current.first_counter <= current.counter_span &&
                       is_guest(batch, record) == current.is_guest;
        if (!belongs && !admit(batch, &current, record, counter))
            return false;
        record->thread_span = (uint32_t)batch->thread_spans.count - 1;
    }
    return !failed();
}

const struct mapping *spe_find_mapping(struct spe_batch *batch, struct spe_thread_span *thread_span,
                                       uint64_t address, bool is_code) {
    const struct mapping *mapping =
        place_at(&batch->mappings, &thread_span->who, address, thread_span->window).mapping;
    if (is_code && mapping && mapping_lives_through(mapping, thread_span->window))
        thread_span->recent_code = mapping;
    return mapping;
}
