// Which thread each record belongs to, and so whose addresses it holds.
#include "decoder/spe/piece.h"

// What a record must have to join the current thread span.
struct membership {
    int32_t context;
    bool is_timed;
    struct window valid;
    uint64_t first_counter, counter_span; // timestamps that are known to fall within `valid`
};

static int32_t context_of(const struct spe_record *record) {
    if (!(record->present & 3 * HAS_CONTEXT))
        return UNKNOWN_ID;
    return (int32_t)(record->contexts[(record->present & HAS_CONTEXT_EL2_LAST) != 0] & INT32_MAX);
}

static bool is_within(struct window window, int64_t moment) {
    return moment >= window.since && moment <= window.until;
}

static bool add_thread_span(struct spe_batch *batch, int32_t tid, struct window window,
                            struct window *valid) {
    const struct stream *stream = batch->batch.stream;
    const struct processes *processes = &stream->input->processes;
    *valid = (struct window){MOMENT_FIRST, MOMENT_LAST};
    if (tid == UNKNOWN_ID)
        tid = stream->tid;
    if (tid == UNKNOWN_ID) {
        int64_t next_switch;
        tid = tid_on_cpu(processes, stream->cpu, window, &next_switch);
        *valid = (struct window){window.until, next_switch - 1};
    }
    struct who who = who_at(stream, stream->cpu, UNKNOWN_ID, tid, window.until, valid);
    space_narrow_to_steady(who.space, window.until, valid);
    space_narrow_to_steady(processes->spaces.items[0], window.until, valid);
    return vector_push(&batch->thread_spans, (struct spe_thread_span){who, window, NULL});
}

// Starts a thread span if the record needs one. A thread span mostly lasts to the piece's end, and then no
// timestamp up to there need be converted.
static bool admit(struct spe_batch *batch, struct membership *current, const struct spe_record *record,
                  uint64_t counter) {
    const struct time_conversion *conversion = &batch->batch.stream->input->recording->time_conversion;
    int64_t time = counter ? counter_to_ns(conversion, counter) : 0;
    current->first_counter = counter;
    current->counter_span = 0;
    if (batch->thread_spans.count && context_of(record) == current->context &&
        current->is_timed == (counter != 0) && (!counter || is_within(current->valid, time)))
        return true;
    current->context = context_of(record);
    current->is_timed = counter != 0;
    struct window window = counter ? (struct window){time, time}
                                   : (struct window){batch->fragment->since, batch->fragment->until};
    if (!add_thread_span(batch, current->context, window, &current->valid))
        return false;
    uint64_t last = spe_counter_of(vector_last(&batch->records));
    if (counter && last > counter &&
        is_within((struct window){time, current->valid.until}, counter_to_ns(conversion, last)))
        current->counter_span = last - counter;
    return true;
}

bool spe_set_thread_spans(struct spe_batch *batch) {
    bool is_timed = batch->batch.stream->input->recording->timed && spe_has_clock(batch->batch.stream);
    struct membership current = {.context = INT32_MIN};
    FOR_EACH (record, &batch->records) {
        uint64_t counter = is_timed ? spe_counter_of(record) : 0;
        if ((context_of(record) != current.context ||
             counter - current.first_counter > current.counter_span) &&
            !admit(batch, &current, record, counter))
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
