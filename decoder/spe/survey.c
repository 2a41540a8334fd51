#include "decoder/recording/context_poll.h"
#include "decoder/recording/perf_format.h"
#include "decoder/spe/piece.h"

enum { MAX_STREAMS_PROBED = 8, PROBE_SIZE = 8192 };
// PMSIRR_EL1.INTERVAL: the register has no low eight bits.
enum { LEAST_PERIOD = 1 << 8 };
#define PERIOD_MASK 0xffffff00U

// A survey that is made when first asked for.
struct lazy_survey {
    struct once made;
    const struct input *input;
    struct spe_survey survey;
};

static void poll_context(const struct spe_survey *survey, const struct spe_batch *batch,
                         const struct spe_record *record, struct context_poll *poll) {
    const struct stream *stream = batch->batch.stream;
    const struct processes *processes = &stream->input->processes;
    struct window window = {batch->fragment->since, batch->fragment->until};
    if (survey->clock.is_known && stream->input->recording->timed && spe_counter_of(record))
        window.since = window.until = spe_clock_time(&survey->clock, record->timestamp);
    int64_t next_switch;
    int32_t scheduled = tid_on_cpu(processes, stream->cpu, window, &next_switch);
    int32_t context = spe_context_of(record);
    context_poll_add(poll, context, thread_at(processes, context, window.until) != NULL, scheduled);
}

static bool probe(struct spe_survey *survey, const struct stream *stream, size_t piece,
                  struct context_poll *poll) {
    struct spe_batch *batch = spe_read_piece(stream, piece, PROBE_SIZE, WANT_RECORDS);
    if (!batch)
        return false;
    FOR_EACH (record, &batch->records) {
        survey->has_timestamps |= spe_counter_of(record) != 0;
        survey->host_is_at_el2 |= spe_level_of(record) == 2 || record->present & HAS_CONTEXT_EL2;
        if (stream->cpu != UNKNOWN_ID)
            poll_context(survey, batch, record, poll);
    }
    batch_free(&batch->batch);
    return true;
}

static bool make_survey(void *subject) {
    struct lazy_survey *lazy = subject;
    if (!spe_clock_find(&lazy->survey.clock, lazy->input))
        return false;
    struct context_poll poll = {0};
    const struct stream *streams = lazy->input->streams[SOURCE_SPE].items;
    for (size_t i = 0; i < MIN(lazy->input->streams[SOURCE_SPE].count, MAX_STREAMS_PROBED); i++) {
        size_t middle = streams[i].piece_count / 2;
        if (!probe(&lazy->survey, &streams[i], 0, &poll))
            return false;
        if (middle > 0 && !probe(&lazy->survey, &streams[i], middle, &poll))
            return false;
    }
    lazy->survey.has_foreign_contexts = context_poll_finds_foreign_ids(&poll);
    return true;
}

bool spe_survey_prepare(struct input *input) {
    struct lazy_survey *lazy = NEW(struct lazy_survey);
    if (!lazy)
        return false;
    lazy->input = input;
    input->source_details[SOURCE_SPE] = lazy;
    return true;
}

void spe_survey_release(struct input *input) {
    struct lazy_survey *lazy = input->source_details[SOURCE_SPE];
    if (lazy)
        vector_free(&lazy->survey.clock.offsets);
    free(lazy);
}

const struct spe_survey *spe_survey_of(const struct input *input) {
    struct lazy_survey *lazy = input->source_details[SOURCE_SPE];
    return run_once(&lazy->made, make_survey, lazy) ? &lazy->survey : NULL;
}

// Until Linux 6.17 the driver took the unit's recommended period for a limit.
static bool enforces_recommended_period(const struct recording *recording) {
    const char *release = recording_fact(recording, "kernel");
    if (!release)
        return false;
    char *end = NULL;
    unsigned long major = strtoul(release, &end, 10);
    unsigned long minor = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
    return major < 6 || (major == 6 && minor < 17);
}

uint64_t spe_period(const struct recording *recording, int32_t cpu) {
    const struct event *event = recording_trace_event(recording, TRACE_SPE);
    if (!event || !event->period || event->flags & EVENT_FREQUENCY)
        return 0;
    uint64_t least = LEAST_PERIOD;
    const struct cpu *details = recording_cpu(recording, MAX(cpu, 0));
    if (details && enforces_recommended_period(recording))
        least = MAX(least, details->spe_least_period);
    return MIN(MAX(event->period, least), PERIOD_MASK) & PERIOD_MASK;
}
