#include "ext/export/escape.h"
#include "ext/export/timeline.h"
#include "ext/tables/all_tables.h"

#include <inttypes.h>

static bool begin_event(struct timeline *timeline, struct track track, char phase) {
    const char *separator = timeline->events++ ? "," : "";
    return export_print(timeline->exporter, "%s\n{\"ph\":\"%c\",\"pid\":%" PRId64 ",\"tid\":%" PRId64 ",",
                        separator, phase, track.pid, track.tid);
}

static bool print_name(struct exporter *exporter, const char *name) {
    return export_print(exporter, "\"name\":\"") && append_name(&exporter->text, name, ESCAPE_JSON) &&
           export_print(exporter, "\"");
}

static bool name_thread(struct timeline *timeline, struct track track) {
    uint64_t thread = (uint64_t)track.pid << 32 ^ (uint64_t)track.tid;
    if (!track.comm || map_number(&timeline->named_threads, thread))
        return true;
    if (!map_put_number(&timeline->named_threads, thread, 1) || !begin_event(timeline, track, 'M'))
        return false;
    struct exporter *exporter = timeline->exporter;
    return export_print(exporter, "\"name\":\"thread_name\",\"args\":{") &&
           print_name(exporter, track.comm) && export_print(exporter, "}}");
}

// Whole numbers throughout, so that no rounding lets a call outlast its caller.
static bool print_microseconds(struct exporter *exporter, const char *key, int64_t nanoseconds) {
    uint64_t size = nanoseconds < 0 ? -(uint64_t)nanoseconds : (uint64_t)nanoseconds;
    return export_print(exporter, "\"%s\":%s%" PRIu64 ".%03" PRIu64 ",", key, nanoseconds < 0 ? "-" : "",
                        size / 1000, size % 1000);
}

static bool cut_to_window(const struct trace_part *part, struct slice *slice) {
    struct cell since = part->filters[FILTER_SINCE], until = part->filters[FILTER_UNTIL];
    if ((since.present && slice->end_ns < since.value) || (until.present && slice->start_ns >= until.value))
        return false;
    if (since.present)
        slice->start_ns = MAX(slice->start_ns, since.value);
    if (until.present)
        slice->end_ns = MIN(slice->end_ns, until.value);
    return true;
}

bool timeline_add(struct timeline *timeline, struct track track, struct slice slice) {
    struct exporter *exporter = timeline->exporter;
    if (!cut_to_window(&exporter->part, &slice))
        return true;
    if (!name_thread(timeline, track) || !begin_event(timeline, track, 'X'))
        return false;
    int64_t duration = (int64_t)((uint64_t)slice.end_ns - (uint64_t)slice.start_ns);
    return print_microseconds(exporter, "ts", slice.start_ns) &&
           print_microseconds(exporter, "dur", duration) &&
           print_name(exporter, slice.name ? slice.name : "[unknown]") &&
           export_print(exporter, ",\"args\":{\"%s\":%" PRId64 "}}", slice.counted, slice.count);
}

// Without a thread, a stream stands in for one.
static bool add_call(void *timeline, const struct cell *cells) {
    enum { PID, TID, STREAM, COMM, SYMBOL, START, DURATION, INSTRUCTIONS };
    if (!cells[START].present)
        return true;
    struct track track = {.pid = cells[PID].value,
                          .tid = cells[cells[TID].present ? TID : STREAM].value,
                          .comm = cell_text(cells[COMM])};
    struct slice slice = {.name = cell_text(cells[SYMBOL]),
                          .start_ns = cells[START].value,
                          .end_ns = (int64_t)((uint64_t)cells[START].value + (uint64_t)cells[DURATION].value),
                          .counted = "instructions",
                          .count = cells[INSTRUCTIONS].value};
    return timeline_add(timeline, track, slice);
}

static bool add_calls(struct timeline *timeline) {
    static const char *const columns[] = {"pid",     "tid",         "stream",       "comm", "symbol",
                                          "time_ns", "duration_ns", "instructions", NULL};
    struct trace_part part = timeline->exporter->part;
    part.filters[FILTER_SINCE] = NO_VALUE; // calls that began earlier may reach into the window
    struct request calls;
    return request_part(&calls, &part, &etm_call_table) && select_each(&calls, columns, add_call, timeline);
}

// States go on a track of their own, since they do not nest with the calls.
static bool add_state(struct exporter *exporter, const struct sql_value *values, size_t count,
                      void *timeline) {
    enum { PID, TID, COMM, STATE, START, END };
    (void)count;
    struct track track = {.pid = values[PID].integer, .tid = values[TID].integer, .comm = values[COMM].text};
    for (int end = START; end <= END; end++) {
        if (!name_thread(timeline, track) || !begin_event(timeline, track, end == START ? 'b' : 'e'))
            return false;
        if (!print_microseconds(exporter, "ts", values[end].integer) ||
            !export_print(exporter,
                          "\"cat\":\"state\",\"name\":\"thread %" PRId64 " %s\",\"id2\":{\"local\":\"%" PRId64
                          "\"}}",
                          track.tid, values[STATE].text, track.tid))
            return false;
    }
    return true;
}

static bool add_states(struct timeline *timeline) {
    static const char sql[] =
        "SELECT pid, tid, comm, state, start_ns, start_ns + duration_ns FROM temp.armtrace_thread_state(:trace, "
        ":since_ns, :until_ns, :only_pid, :only_tid, :only_comm, :only_cpu) WHERE pid IS NOT NULL";
    return export_each_row(timeline->exporter, sql, add_state, timeline);
}

static bool add_events(struct timeline *timeline) {
    const struct trace_part *part = &timeline->exporter->part;
    if (part->source->kind == SOURCE_ETM && !add_calls(timeline))
        return false;
    if (part->source->kind == SOURCE_SAMPLES && !timeline_add_samples(timeline))
        return false;
    if (!add_states(timeline))
        return false;
    return timeline->events ||
           fail(
               "there is nothing to export: that part of %s has no calls, samples or switches with timestamps",
               part->trace->path);
}

bool write_chrome(struct exporter *exporter) {
    struct timeline timeline = {.exporter = exporter};
    bool is_good = export_print(exporter, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[") &&
                   add_events(&timeline) && export_print(exporter, "\n]}\n");
    map_free(&timeline.named_threads);
    return is_good;
}
