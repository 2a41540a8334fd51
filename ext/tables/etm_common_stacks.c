// Tables of call events, which SQL does not see. Scans decode, merge and add them up like any other rows.
#include "decoder/etm/calls.h"
#include "decoder/etm/stack_index.h"
#include "ext/query/scan.h"
#include "ext/tables/etm_common.h"

#define ROW const struct call_event *row = &FLOW->events.items[index]
// clang-format off
#define EVENT_COLUMNS(X) \
    X(event_time, INTEGER, VARIED | NEEDS_TIME | IS_TIME, time_at(FLOW, row->branch.position), "when it happened")

#define WEIGHT_COLUMNS(X) \
    X(cpu, INTEGER, IS_CPU, known(event_who(FLOW, row)->cpu), "CPU number") \
    X(pid, INTEGER, 0, known(event_who(FLOW, row)->pid), "process") \
    X(tid, INTEGER, IS_TID, known(event_who(FLOW, row)->tid), "thread") \
    X(comm, TEXT, 0, text(event_who(FLOW, row)->comm), "the thread's name") \
    X(stack, STACK, NEEDS_STACKS, stack_cell(flow_stack(FLOW, index)), "the call stack") \
    X(instructions, INTEGER, MEASURE, integer(row->instructions), "measure: instructions executed")
// clang-format on

EVENT_COLUMNS(DEFINE_READER)
WEIGHT_COLUMNS(DEFINE_READER)
static const struct column event_columns[] = {TRACE_PARAMETER, EVENT_COLUMNS(DESCRIBE_COLUMN)};
static const struct column weight_columns[] = {TRACE_PARAMETER, WEIGHT_COLUMNS(DESCRIBE_COLUMN)};

static const struct table event_table = {
    .name = "call events",
    TABLE_COLUMNS(event_columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .rows = WANT_CALL_EVENTS,
};

const struct table etm_stack_weight_table = {
    .name = "ETM stacks",
    TABLE_COLUMNS(weight_columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .rows = WANT_CALL_EVENTS,
    .is_summary = true,
    .prepare = etm_prepare_stacks,
};

struct row_source *etm_scan_call_events(struct request *request, struct trace *trace, unsigned wants) {
    request_start(request, trace, &event_table);
    request->wants = WANT_CALL_EVENTS | WANT_TIME | wants;
    request->order = ORDER_BY_TIME;
    return scan_source(request);
}

static bool has_stack_index(const struct trace *trace) {
    FOR_EACH (input, &trace->inputs)
        if (!etm_has_stack_index(*input))
            return false;
    return true;
}

bool etm_prepare_stacks(const struct request *request) {
    struct trace *trace = request->trace;
    if (!(request->wants & WANT_STACKS) || has_stack_index(trace))
        return true;
    struct call_tracker *tracker = call_tracker_new(trace->stacks, NULL, 0);
    struct request event_request;
    struct row_source *events = tracker ? etm_scan_call_events(&event_request, trace, WANT_NET_CALLS) : NULL;
    struct part part;
    while (events && !failed() && row_source_next(events, &part))
        call_tracker_add(tracker, (struct flow *)part.batch, part.first, part.end);
    row_source_free(events);
    if (!failed())
        call_tracker_publish(tracker, trace->inputs.items, trace->inputs.count);
    call_tracker_free(tracker);
    return !failed();
}
