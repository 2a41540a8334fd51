// What the ETM tables share.
#pragma once

#include "decoder/etm/flow.h"
#include "ext/tables/common.h"

// etm_common_stacks.c
// A summary of instructions by thread and stack alone, which is much less work than etm_summary.
extern const struct table etm_stack_weight_table;
// The trace's call events in the order in which they happened. It fills in `request`, which must outlive it.
struct row_source *etm_scan_call_events(struct request *request, struct trace *trace, unsigned wants);
// Builds the stack index, if the request needs it and the trace has none yet.
bool etm_prepare_stacks(const struct request *request);

#define FLOW ((struct flow *)batch)

static inline struct cell time_at(struct flow *flow, uint32_t position) {
    int64_t time;
    bool is_exact;
    return WHEN(flow_time(flow, position, &time, &is_exact), integer(time));
}

static inline struct cell is_time_estimated(struct flow *flow, uint32_t position) {
    int64_t time;
    bool is_exact;
    return WHEN(flow_time(flow, position, &time, &is_exact), flag(!is_exact));
}

static inline struct cell cycles_within(const struct flow *flow, uint32_t first, uint32_t last) {
    int64_t cycles;
    return WHEN(flow_cycles(flow, first, last, &cycles), integer(cycles));
}

static inline struct cell is_indirect(uint64_t flags) {
    return WHEN((flags & STEP_KIND) < KIND_EXCEPTION, flag(flags & STEP_INDIRECT));
}

// clang-format off
#define ETM_COLUMNS(X, who, position) \
    X(id, INTEGER, VARIED | JOINED_ON | IS_ID, integer(batch_id(batch, position)), \
      "rises in execution order within a stream; all etm_ tables share the scale") \
    WHO_COLUMNS(X, who, time_at(FLOW, position))

#define ETM_LAST_COLUMNS(X, position) \
    X(time_estimated, INTEGER, NEEDS_TIME, is_time_estimated(FLOW, position), \
      "1 if time_ns is interpolated between timestamps") \
    BUFFER_COLUMN(X, batch->stream) \
    FILE_COLUMN(X, batch->stream->input->recording)
// clang-format on
