// Event attributes, and which event a record belongs to.
#include "decoder/base/printable.h"
#include "decoder/recording/perf.h"

#include <inttypes.h>

enum { TYPE_HARDWARE = 0, TYPE_SOFTWARE = 1 };

// The kernel's perf_event_attr, as far as it is known here. Older files end it sooner.
struct attribute {
    uint32_t type, size;
    uint64_t config, period, sample_type, read_format, flags;
    uint32_t wakeup, breakpoint_type;
    uint64_t config1, config2, branch_sample_type, user_registers;
    uint32_t sample_stack_user;
    int32_t clock_id;
    uint64_t interrupt_registers, unused[3], config3, config4;
};
_Static_assert(sizeof(struct attribute) == 144, "as in the file");

struct event *perf_add_event(struct perf_reader *perf, struct reader bytes) {
    struct attribute attribute = {0};
    if (bytes.left)
        memcpy(&attribute, bytes.at, MIN(bytes.left, sizeof attribute));
    struct event *event = ARENA_NEW(&perf->recording->arena, struct event);
    if (!event || !vector_push(&perf->recording->events, event))
        return NULL;
    *event = (struct event){.type = attribute.type,
                            .config = attribute.config,
                            .period = attribute.period,
                            .sample_type = attribute.sample_type,
                            .read_format = attribute.read_format,
                            .flags = attribute.flags,
                            .config1 = attribute.config1,
                            .config2 = attribute.config2,
                            .config3 = attribute.config3,
                            .config4 = attribute.config4,
                            .branch_sample_type = attribute.branch_sample_type,
                            .user_registers = attribute.user_registers,
                            .sample_stack_user = attribute.sample_stack_user,
                            .clock_id = attribute.clock_id,
                            .interrupt_registers = attribute.interrupt_registers};
    perf->recording->timed |= (event->sample_type & SAMPLE_TIME) != 0;
    return event;
}

bool perf_add_event_ids(struct perf_reader *perf, struct event *event, struct reader ids) {
    while (ids.left >= 8)
        if (!map_put(&perf->recording->event_by_id, read_u64(&ids), event))
            return false;
    return true;
}

// All events of a file put the id in the same place, so the first one says where.
static uint64_t id_of_record(const struct event *first, const struct record *record) {
    uint64_t type = first->sample_type;
    bool is_sample = record->type == RECORD_SAMPLE;
    if (!(type & (SAMPLE_ID | SAMPLE_IDENTIFIER)) || !(is_sample || first->flags & EVENT_SAMPLE_ID_ALL))
        return 0;
    uint64_t beside =
        is_sample ? SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDRESS : SAMPLE_STREAM_ID | SAMPLE_CPU;
    size_t skipped = type & SAMPLE_IDENTIFIER ? 0 : bytes_of_fields(type, beside);
    if (record->body.left < skipped + 8)
        return 0;
    return load_u64(record->body.at + (is_sample ? skipped : record->body.left - skipped - 8));
}

const struct event *event_of_record(const struct recording *recording, const struct record *record) {
    if (recording->events.count == 0)
        return NULL;
    const struct event *first = recording->events.items[0];
    uint64_t id = recording->events.count > 1 ? id_of_record(first, record) : 0;
    return id ? map_get(&recording->event_by_id, id) : first;
}

// A record without a time of its own happened after those that come before it in the file.
static int64_t moment_after_all_so_far(const struct recording *recording) {
    if (recording->latest == MOMENT_FIRST)
        return MOMENT_FIRST;
    return MIN(recording->latest, MOMENT_LAST - 2) + 1;
}

static int64_t moment_of(struct perf_reader *perf, bool has_time, uint64_t time) {
    struct recording *recording = perf->recording;
    if (!recording->timed)
        return perf->record_number;
    if (!has_time || time >= (uint64_t)MOMENT_LAST)
        return moment_after_all_so_far(recording);
    if (time == 0) // made up by the recorder for what was already there
        return MOMENT_FIRST;
    recording_include_time(recording, (int64_t)time);
    return (int64_t)time;
}

struct origin perf_take_origin(struct perf_reader *perf, struct record *record) {
    const struct recording *recording = perf->recording;
    const struct event *event = event_of_record(recording, record);
    if (!event && recording->events.count)
        event = recording->events.items[0];
    uint64_t type = event && event->flags & EVENT_SAMPLE_ID_ALL ? event->sample_type : 0;
    size_t size = bytes_of_fields(type, SAMPLE_TID | SAMPLE_TIME | SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU |
                                            SAMPLE_IDENTIFIER);
    struct origin origin = {.pid = UNKNOWN_ID, .tid = UNKNOWN_ID, .cpu = UNKNOWN_ID, .event = event};
    if (event && size && size <= record->body.left)
        origin.cpu = (int32_t)map_number(&perf->cpu_by_event_id, id_of_record(event, record)) - 1;
    else
        type = size = 0;

    record->body.left -= size;
    struct reader trailer = reader_of(record->body.at + record->body.left, size);
    if (type & SAMPLE_TID) {
        origin.pid = read_i32(&trailer);
        origin.tid = read_i32(&trailer);
    }
    uint64_t time = type & SAMPLE_TIME ? read_u64(&trailer) : 0;
    origin.moment = moment_of(perf, type & SAMPLE_TIME, time);
    read_bytes(&trailer, bytes_of_fields(type, SAMPLE_ID | SAMPLE_STREAM_ID));
    if (type & SAMPLE_CPU)
        origin.cpu = read_i32(&trailer);
    return origin;
}

static const char *default_name(struct recording *recording, const struct event *event) {
    static const char *const hardware[] = {
        "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
        "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
    static const char *const software[] = {
        "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};
    if (event->type == TYPE_HARDWARE && event->config < COUNT_OF(hardware))
        return hardware[event->config];
    if (event->type == TYPE_SOFTWARE && event->config < COUNT_OF(software))
        return software[event->config];
    for (enum trace_kind kind = 0; kind < TRACE_KIND_COUNT; kind++)
        if (recording_has_trace(recording, kind) && event->type == recording->traces[kind].pmu)
            return kind == TRACE_ETM ? "cs_etm" : "arm_spe";
    return arena_format(&recording->arena, "type=%" PRIu32 ",config=0x%" PRIx64, event->type, event->config);
}

// simpleperf lists its events as lines of "name,type,config".
static const char *simpleperf_name(struct recording *recording, const char *list, const struct event *event) {
    while (list && *list) {
        size_t name = strcspn(list, ",\n");
        char *end = NULL;
        if (list[name] == ',' && strtoull(list + name + 1, &end, 10) == event->type && *end == ',' &&
            strtoull(end + 1, NULL, 10) == event->config)
            return arena_printable(&recording->arena, list, name);
        list += strcspn(list, "\n");
        list += *list == '\n';
    }
    return NULL;
}

bool perf_name_events(struct perf_reader *perf) {
    struct recording *recording = perf->recording;
    const char *list = perf->simpleperf_events;
    if (list && strlen(list) * recording->events.count > 256 * MIB)
        list = NULL;
    FOR_EACH (event, &recording->events) {
        if (!(*event)->name)
            (*event)->name = simpleperf_name(recording, list, *event);
        if (!(*event)->name)
            (*event)->name = default_name(recording, *event);
    }
    return !failed();
}
