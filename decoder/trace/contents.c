// Says which kinds of rows a trace holds.
#include "decoder/trace/trace.h"

#include "decoder/tracepoint/formats.h"

#include <inttypes.h>

static const char *const source_keys[] = {
    [SOURCE_ETM] = "etm", [SOURCE_SPE] = "spe", [SOURCE_SAMPLES] = "samples"};

const char *source_key(const struct source *source) {
    return source_keys[source->kind];
}

const struct source *counted_form_of(const struct source *source) {
    return source->kind == SOURCE_ETM ? sources[SOURCE_BRANCH_LIST] : NULL;
}

bool trace_holds(const struct trace *trace, const struct source *source) {
    FOR_EACH (input, &trace->inputs)
        if (source->is_in((*input)->recording))
            return true;
    return false;
}

static bool holds_in_some_form(const struct trace *trace, const struct source *source) {
    return trace_holds(trace, source) ||
           (counted_form_of(source) && trace_holds(trace, counted_form_of(source)));
}

static bool describe_samples(const struct trace *trace, byte_vector *text) {
    uint64_t count = 0;
    FOR_EACH (input, &trace->inputs)
        count += (*input)->recording->sample_count;
    return bytes_format(text, "%" PRIu64 " ordinary sample%s", count, count == 1 ? "" : "s");
}

static bool describe_hardware_trace(const struct trace *trace, const struct source *source,
                                    byte_vector *text) {
    static const char *const units[] = {"bytes", "kB", "MB"};
    uint64_t size = 0;
    FOR_EACH (input, &trace->inputs)
        size += recording_trace_size((*input)->recording, source->kind == SOURCE_ETM ? TRACE_ETM : TRACE_SPE);
    size_t unit = 0;
    for (; size >= 10000 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1000;
    return bytes_format(text, "%s (%" PRIu64 " %s)", source->name, size, units[unit]);
}

static const char *unsupported_trace_in(const struct trace *trace) {
    FOR_EACH (input, &trace->inputs)
        if ((*input)->recording->unsupported_trace)
            return (*input)->recording->unsupported_trace;
    return NULL;
}

bool trace_describe(const struct trace *trace, byte_vector *text) {
    const char *separator = "";
    for (size_t kind = 0; kind < SOURCE_COUNT; kind++) {
        if (!trace_holds(trace, sources[kind]))
            continue;
        bytes_format(text, "%s", separator);
        if (kind == SOURCE_SAMPLES)
            describe_samples(trace, text);
        else if (kind == SOURCE_BRANCH_LIST)
            bytes_format(text, "a branch list");
        else
            describe_hardware_trace(trace, sources[kind], text);
        separator = " and ";
    }
    const char *unsupported = unsupported_trace_in(trace);
    if (unsupported)
        bytes_format(text, "%s%s, which armtrace does not decode (use perf script)", separator, unsupported);
    else if (!*separator)
        bytes_format(text, "only side-band records");
    return !failed();
}

// The command is perf's, so it would not help with what another tool made.
static bool is_from_perf(const struct trace *trace) {
    return trace->inputs.items[0]->recording->container == CONTAINER_PERF;
}

bool trace_require(const struct trace *trace, const struct source *source) {
    if (holds_in_some_form(trace, source))
        return true;
    byte_vector held = {0};
    if (trace_describe(trace, &held) && is_from_perf(trace))
        bytes_format(&held, ". To record that: %s", source->how_to_record);
    if (held.items)
        fail("%s holds no %s; it holds %s", trace->path, source->name, (char *)held.items);
    vector_free(&held);
    return false;
}

const struct source *trace_choose_source(const struct trace *trace, const char *key) {
    for (size_t kind = 0; kind < COUNT_OF(source_keys); kind++) {
        bool is_chosen = key ? strcmp(key, source_keys[kind]) == 0
                             : holds_in_some_form(trace, sources[kind]) || kind == SOURCE_SAMPLES;
        if (is_chosen)
            return trace_require(trace, sources[kind]) ? sources[kind] : NULL;
    }
    fail("unknown source '%s'; expected etm, spe or samples", key);
    return NULL;
}

// 0 where there is none.
static uint64_t nominal_period(const struct recording *recording) {
    const struct event *event = recording_trace_event(recording, TRACE_SPE);
    if (!event && recording->events.count)
        event = recording->events.items[0];
    return event ? event->period : 0;
}

bool trace_periods_differ(const struct trace *trace) {
    FOR_EACH (input, &trace->inputs)
        if (nominal_period((*input)->recording) != nominal_period(trace->inputs.items[0]->recording))
            return true;
    return false;
}

bool trace_has_tracepoint(const struct trace *trace, const char *event_name) {
    FOR_EACH (input, &trace->inputs)
        FOR_EACH (event, &(*input)->recording->events)
            if (is_tracepoint(*event) && (*event)->name && strcmp((*event)->name, event_name) == 0)
                return true;
    return false;
}
