#include "decoder/etm/calls.h"
#include "ext/query/scan.h"
#include "ext/tables/etm_common.h"

enum { CALLS_AT_A_TIME = 1024, BRANCHES_AT_A_TIME = 4096 };

struct call_source {
    struct row_source base;
    struct batch batch;
    call_vector calls;
    struct request branch_request;
    struct row_source *branches; // NULL once they have ended
    struct part pending;
    struct call_tracker *tracker;
};

#define ROW                                                                                                  \
    const struct call *row =                                                                                 \
        &((struct call_source *)((char *)batch - offsetof(struct call_source, batch)))->calls.items[index]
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
    X(stack, TEXT, TRANSIENT, SCRATCH_TEXT(batch, call_path_format(row->path, &batch->scratch)), \
      "function names from the outermost to this one, joined by semicolons") \
    X(duration_ns, INTEGER, VARIED, integer_if(row->has_time, (int64_t)((uint64_t)row->end_ns - (uint64_t)row->start_ns)), \
      "elapsed time, including any spent off the CPU") \
    X(instructions, INTEGER, 0, integer(row->instructions), "executed in it and its callees") \
    X(self_instructions, INTEGER, 0, integer(row->self_instructions), "executed in it alone") \
    X(cycles, INTEGER, 0, integer_if(row->has_cycles, row->cycles), "counted in it and its callees") \
    X(complete, INTEGER, 0, flag(row->is_complete), "0 if the trace lacks its entry or its return") \
    X(migrated, INTEGER, 0, flag(row->migrated), "1 if it went on in another stream after end_id") \
    BUFFER_COLUMN(X, row->who.stream) \
    FILE_COLUMN(X, row->who.stream->input->recording)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool take_branches(struct call_source *source) {
    struct part *part = &source->pending;
    if (part->first == part->end && !row_source_next(source->branches, part)) {
        row_source_free(source->branches);
        source->branches = NULL;
        return !failed();
    }
    size_t first = part->first;
    part->first = MIN(part->end, first + BRANCHES_AT_A_TIME);
    return call_tracker_add(source->tracker, (struct flow *)part->batch, first, part->first, &source->calls);
}

static bool next(struct row_source *base, struct part *part) {
    struct call_source *source = (struct call_source *)base;
    source->calls.count = 0;
    while (source->calls.count < CALLS_AT_A_TIME &&
           (source->branches ? take_branches(source) : call_tracker_drain(source->tracker, &source->calls)))
        continue;
    *part = (struct part){.batch = &source->batch, .end = source->calls.count};
    return source->calls.count && !failed();
}

static void release(struct row_source *base) {
    struct call_source *source = (struct call_source *)base;
    row_source_free(source->branches);
    call_tracker_free(source->tracker);
    vector_free(&source->calls);
    vector_free(&source->batch.scratch);
}

static struct row_source *open(const struct request *request) {
    struct call_source *source = row_source_new(sizeof *source, &request->filter, next, release);
    if (!source)
        return NULL;
    // `stack` is the only column that is made when it is read.
    source->tracker =
        call_tracker_new(request_uses(request, (size_t)table_column_with(request->table, TRANSIENT)));
    source->branch_request = (struct request){.table = &etm_branch_table,
                                              .trace = request->trace,
                                              .filter.table = &etm_branch_table,
                                              .wants = WANT_TIME,
                                              .order = ORDER_BY_TIME};
    source->branches = source->tracker ? scan_source(&source->branch_request) : NULL;
    if (source->branches)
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
