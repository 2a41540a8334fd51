#include "decoder/base/cancellation.h"
#include "decoder/stream/piece_summary.h"
#include "ext/tables/common.h"

// A piece, which SQL calls a block.
struct block_row {
    const struct source *source;
    const struct stream *stream;
    size_t piece;
    struct piece_summary summary;
};

// The last piece's end is not known short of decoding it.
static struct cell time_bound(const struct block_row *row, bool is_end) {
    struct window span;
    if (!row->source->time_span(row->stream, row->piece, &span) || span.until == MOMENT_FIRST)
        return NO_VALUE;
    return integer(is_end ? span.until + (span.until < MOMENT_LAST) : span.since);
}

#define FRAGMENT (row->summary.fragment)

#define ROW const struct block_row *row = LIST_ROW(struct block_row)
// clang-format off
#define COLUMNS(X) \
    STREAM_COLUMN(X, row->stream->number) \
    X(cpu, INTEGER, 0, known(row->stream->cpu), "CPU number") \
    X(tid, INTEGER, 0, known(row->stream->tid), "thread, in a per-thread recording") \
    X(kind, TEXT, 0, text(row->source->kind == SOURCE_ETM ? "etm" : "spe"), "etm or spe") \
    X(first_id, INTEGER, IS_ID, integer((int64_t)((row->stream->first_slot + row->piece) << SLOT_SHIFT)), \
      "its rows have ids from here, below first_id + 2^32") \
    X(file_offset, INTEGER, 0, word(row->summary.bytes.offset), "where it starts") \
    X(size, INTEGER, 0, word(row->summary.bytes.size), "in bytes, other sources' included") \
    X(trace_id, INTEGER, 0, known(row->summary.trace_id), "this stream's ID in formatted trace") \
    X(trace_ids, TEXT, TRANSIENT, WHEN(*row->summary.trace_ids, text(row->summary.trace_ids)), \
      "all IDs present, as a JSON array") \
    X(sync_points, INTEGER, 0, known(row->summary.sync_points), "this stream's sync packets") \
    X(first_sync_offset, INTEGER, 0, known(row->summary.first_sync_offset), "where the first of them is") \
    X(frame_syncs, INTEGER, 0, known(row->summary.frame_syncs), "barrier frames, which follow lost data") \
    X(triggers, INTEGER, 0, known(row->summary.triggers), "trigger events") \
    X(start_ns, INTEGER, 0, time_bound(row, false), "none of its rows is earlier") \
    X(end_ns, INTEGER, 0, time_bound(row, true), \
      "all are earlier; the largest integer for a stream's last") \
    X(lost_before, INTEGER, 0, flag(row->summary.is_first && FRAGMENT->lost_before), \
      "1 if trace was lost just before it") \
    X(lost_after, INTEGER, 0, flag(row->summary.is_last && FRAGMENT->lost_after), \
      "1 if trace was lost just after it") \
    X(wrapped, INTEGER, 0, flag(row->summary.is_first && FRAGMENT->wrapped), \
      "1 if it starts a snapshot of a ring buffer") \
    BUFFER_COLUMN(X, row->stream) \
    FILE_COLUMN(X, row->stream->input->recording)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static bool accepts(const struct request *request, const char *column, int32_t value) {
    return filter_accepts(&request->filter, table_column_named(request->table, column), known(value));
}

static bool add_pieces(struct list_batch *list, const struct source *source, const struct stream *stream,
                       size_t first) {
    if (!accepts(list->request, "stream", stream->number) || !accepts(list->request, "cpu", stream->cpu))
        return true;
    for (size_t piece = first; piece < MIN(stream->piece_count, first + ROWS_AT_A_TIME); piece++) {
        struct block_row row = {.source = source, .stream = stream, .piece = piece};
        if (!keep_going() || !source->summarise(stream, piece, &row.summary) ||
            (!row.summary.is_empty && !list_add(list, row)))
            return false;
    }
    return true;
}

// `at[0]` counts through each recording's kinds of trace, and `at[1]` through the pieces of all their
// streams.
static bool fill(struct list_batch *list) {
    static const enum source_kind kinds[] = {SOURCE_ETM, SOURCE_SPE};
    const struct trace *trace = list->request->trace;
    for (; list->at[0] < trace->inputs.count * COUNT_OF(kinds); list->at[0]++) {
        const struct input *input = trace->inputs.items[list->at[0] / COUNT_OF(kinds)];
        enum source_kind kind = kinds[list->at[0] % COUNT_OF(kinds)];
        uint64_t slot = input->first_slot + list->at[1];
        const struct stream *stream = input_stream_with_slot(input, kind, slot);
        size_t first = stream ? slot - stream->first_slot : 0;
        if (stream && first < stream->piece_count) {
            list->at[1] += MIN(stream->piece_count - first, ROWS_AT_A_TIME);
            return add_pieces(list, sources[kind], stream, first);
        }
        list->at[1] = 0;
    }
    return false;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table trace_block_table = {
    .name = "trace_block",
    .description = "one row per independently decodable piece of a stream: the index that queries seek with",
    TABLE_COLUMNS(columns),
    .open = open,
};
