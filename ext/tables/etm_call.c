#include "decoder/etm/calls.h"
#include "decoder/etm/off_cpu.h"
#include "ext/tables/etm_common.h"

enum { CALLS_AT_A_TIME = 1024, EVENTS_AT_A_TIME = 2048 };

// The activations that the events end, a batch at a time.
struct call_source {
    struct row_source base;
    struct batch batch;
    call_vector calls;
    struct request event_request;
    struct row_source *events; // NULL once they have ended
    struct part pending;
    struct call_tracker *tracker;
};

static const struct call *call_at(struct batch *batch, size_t index) {
    struct call_source *source = (struct call_source *)((char *)batch - offsetof(struct call_source, batch));
    return &source->calls.items[index];
}

static int64_t duration_of(const struct call *call) {
    return (int64_t)((uint64_t)call->end_ns - (uint64_t)call->start_ns);
}

static struct cell time_on_cpu(const struct call *call) {
    struct window window = {call->start_ns, call->end_ns};
    int64_t away;
    if (!call->has_time || !time_off_cpu(call->who.stream->input, call->who.tid, window, &away))
        return NO_VALUE;
    return integer((int64_t)((uint64_t)duration_of(call) - (uint64_t)away));
}

#define ROW const struct call *row = call_at(batch, index)
// clang-format off
#define COLUMNS(X) \
    X(id, INTEGER, VARIED | JOINED_ON | IS_ID, integer(row->id), \
      "the id of the branch or gap with which it began") \
    X(end_id, INTEGER, VARIED | JOINED_ON, integer(row->end_id), \
      "the id with which it ended, or its last in this stream") \
    X(parent_id, INTEGER, VARIED | JOINED_ON, known(row->parent_id), "the caller's id") \
    WHO_COLUMNS(X, &row->who, integer_if(row->has_time, row->start_ns)) \
    WHERE_COLUMNS(X, , row->place) \
    X(depth, INTEGER, 0, integer(row->depth), "0 for the outermost activation that the trace shows") \
    X(stack, STACK, NEEDS_STACKS, stack_cell(row->stack), \
      "function names from the outermost to this one, joined by semicolons") \
    X(duration_ns, INTEGER, VARIED | NEEDS_TIME, integer_if(row->has_time, duration_of(row)), \
      "elapsed time, including any spent off the CPU") \
    X(instructions, INTEGER, 0, integer(row->instructions), "executed in it and its callees") \
    X(self_instructions, INTEGER, 0, integer(row->self_instructions), "executed in it alone") \
    X(cycles, INTEGER, 0, integer_if(row->has_cycles, row->cycles), "counted in it and its callees") \
    X(complete, INTEGER, 0, flag(row->is_complete), "0 if the trace lacks its entry or its return") \
    X(migrated, INTEGER, 0, flag(row->migrated), "1 if it went on in another stream after end_id") \
    BUFFER_COLUMN(X, row->who.stream) \
    FILE_COLUMN(X, row->who.stream->input->recording) \
    X(on_cpu_ns, INTEGER, VARIED | NEEDS_TIME, time_on_cpu(row), \
      "the part of duration_ns in which its thread had a CPU; NULL without timed switch records")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TIMED_PARAMETERS, COLUMNS(DESCRIBE_COLUMN)};

static bool take_events(struct call_source *source) {
    struct part *part = &source->pending;
    if (part->first == part->end && !row_source_next(source->events, part)) {
        row_source_free(source->events);
        source->events = NULL;
        return !failed();
    }
    size_t first = part->first;
    part->first = MIN(part->end, first + EVENTS_AT_A_TIME);
    return call_tracker_add(source->tracker, (struct flow *)part->batch, first, part->first);
}

static bool next(struct row_source *base, struct part *part) {
    struct call_source *source = (struct call_source *)base;
    source->calls.count = 0;
    for (bool has_more = true; has_more && source->calls.count < CALLS_AT_A_TIME;)
        has_more = source->events ? take_events(source) : call_tracker_drain(source->tracker);
    *part = (struct part){.batch = &source->batch, .end = source->calls.count};
    return source->calls.count && !failed();
}

static void release(struct row_source *base) {
    struct call_source *source = (struct call_source *)base;
    row_source_free(source->events);
    call_tracker_free(source->tracker);
    vector_free(&source->calls);
    vector_free(&source->batch.scratch);
}

static struct row_source *open(const struct request *request) {
    struct call_source *source = row_source_new(sizeof *source, &request->filter, next, release);
    if (!source)
        return NULL;
    source->tracker = call_tracker_new(request->trace->stacks, &source->calls, request->wants);
    if (source->tracker)
        source->events = etm_scan_call_events(&source->event_request, request->trace, 0);
    if (source->events)
        return &source->base;
    row_source_free(&source->base);
    return NULL;
}

const struct table etm_call_table = {
    .name = "etm_call",
    .description = "one row per function activation, in the order in which they end",
    TABLE_COLUMNS(columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .open = open,
};
