#include "decoder/trace/facts.h"

#include "decoder/recording/perf_format.h"
#include "decoder/spe/survey.h"

#include <inttypes.h>

static bool add(struct input *input, const char *key, const char *value) {
    return !value || vector_push(&input->facts, (struct fact){key, value});
}

#define ADD_FORMATTED(input, key, ...) add(input, key, arena_format(&(input)->recording->arena, __VA_ARGS__))

static const char *clock_of(const struct recording *recording) {
    static const char *const names[] = {"realtime",
                                        "monotonic", [4] = "monotonic_raw", [7] = "boottime", [11] = "tai"};
    if (!recording->timed)
        return NULL;
    const struct event *event = recording->events.items[0];
    if (!(event->flags & EVENT_USE_CLOCK_ID))
        return "perf";
    return (uint32_t)event->clock_id < COUNT_OF(names) && names[event->clock_id] ? names[event->clock_id]
                                                                                 : "other";
}

static void add_spe_settings(struct input *input, const struct event *event) {
    static const struct {
        unsigned bit;
        const char *key;
    } settings[] = {
        {0, "spe_timestamps"},         {1, "spe_physical_addresses"}, {16, "spe_jitter"},
        {32, "spe_branch_filter"},     {33, "spe_load_filter"},       {34, "spe_store_filter"},
        {39, "spe_simd_filter"},       {41, "spe_float_filter"},      {36, "spe_branch_filter_mask"},
        {37, "spe_load_filter_mask"},  {38, "spe_store_filter_mask"}, {40, "spe_simd_filter_mask"},
        {42, "spe_float_filter_mask"}, {2, "spe_physical_counter"},   {35, "spe_discard"}};
    uint64_t period = spe_period(input->recording, UNKNOWN_ID);
    if (period)
        ADD_FORMATTED(input, "spe_period", "%" PRIu64, period);
    const struct spe_survey *survey = spe_survey_of(input);
    if (survey && survey->clock.is_known && survey->clock.offsets.count)
        ADD_FORMATTED(input, "time_error_ns", "%" PRId64, survey->clock.error);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        add(input, settings[i].key, event->config >> settings[i].bit & 1 ? "1" : "0");
    ADD_FORMATTED(input, "spe_event_filter", "0x%" PRIx64, event->config1);
    ADD_FORMATTED(input, "spe_excluded_events", "0x%" PRIx64, event->config3);
    ADD_FORMATTED(input, "spe_excluded_data_sources", "0x%" PRIx64, event->config4);
    ADD_FORMATTED(input, "spe_min_latency", "%" PRIu64, bits_of(event->config2, 11, 0));
}

static void add_traces(struct input *input) {
    static const char *const names[] = {[TRACE_ETM] = "etm", [TRACE_SPE] = "spe"};
    const struct recording *recording = input->recording;
    uint64_t bytes = 0;
    bool has_decoded_kind = false;
    for (enum trace_kind kind = 0; kind < TRACE_KIND_COUNT; kind++) {
        if (!recording_has_trace(recording, kind))
            continue;
        add(input, "trace", names[kind]);
        bytes += recording_trace_size(recording, kind);
        has_decoded_kind = true;
    }
    if (recording->unsupported_trace)
        add(input, "trace", "unsupported");
    if (has_decoded_kind)
        ADD_FORMATTED(input, "trace_bytes", "%" PRIu64, bytes);
}

static void add_contents(struct input *input) {
    const struct recording *recording = input->recording;
    add_traces(input);
    if (!recording->events.count)
        return;
    if (recording_has_any_trace(recording))
        add(input, "trace_mode", recording->per_thread ? "per_thread" : "per_cpu");
    ADD_FORMATTED(input, "samples", "%" PRIu64, recording->sample_count);
    ADD_FORMATTED(input, "mmap_records", "%" PRIu64, recording->mmap_count);
    if (recording->earliest <= recording->latest) {
        ADD_FORMATTED(input, "first_record_ns", "%" PRId64, recording->earliest);
        ADD_FORMATTED(input, "last_record_ns", "%" PRId64, recording->latest);
    }
}

bool input_list_facts(struct input *input) {
    const struct recording *recording = input->recording;
    if (input->has_facts)
        return true;
    input->facts.count = 0;
    add(input, "producer", container_name(recording->container));
    add(input, "architecture", machine_name(recording->machine));
    add(input, "clock", clock_of(recording));
    FOR_EACH (event, &recording->events)
        add(input, "event", (*event)->name);
    add_contents(input);
    const struct event *spe_event = recording_trace_event(recording, TRACE_SPE);
    if (spe_event)
        add_spe_settings(input, spe_event);
    FOR_EACH (fact, &recording->facts)
        add(input, fact->key, fact->value);
    input->has_facts = !failed();
    return input->has_facts;
}
