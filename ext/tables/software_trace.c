#include "decoder/coresight/software_trace.h"

#include "decoder/base/cancellation.h"
#include "decoder/etm/registers.h"
#include "ext/tables/etm_common.h"

// A message, with where and when it was sent.
struct message_row {
    struct message message;
    const struct input *input;
    const struct trace_unit *unit;
    struct cell etm_id, time;
    bool is_time_estimated;
    int32_t stream, cpu, tid, el;
};

// Goes through each input's software sources, and then through the pieces of its ETE streams.
struct message_source {
    struct row_source base;
    struct batch batch;
    VECTOR(struct message_row) rows;
    const struct trace *trace;
    size_t input, unit, stream, piece;
    struct software_reader reader;
    struct cell latest_time; // of the source in hand
};

static const char *kind_name(enum message_kind kind) {
    static const char *const names[] = {
        "data",    "flag",     "hardware", "local_timestamp", "global_timestamp", "frequency",
        "trigger", "overflow", "gap"};
    return names[kind];
}

static const struct message_row *row_at(struct batch *batch, size_t index) {
    struct message_source *source =
        (struct message_source *)((char *)batch - offsetof(struct message_source, batch));
    return &source->rows.items[index];
}

static struct cell buffer_of(const struct message_row *row) {
    const struct recording *recording = row->input->recording;
    return WHEN(!recording->has_processes, text(recording->buffer_names.items[row->unit->sink]));
}

#define ROW const struct message_row *row = row_at(batch, index)
// clang-format off
#define COLUMNS(X) \
    X(protocol, TEXT, 0, text(protocol_name(row->unit->protocol)), "stm, itm or ete") \
    X(trace_id, INTEGER, 0, integer_if(row->unit->trace_id, row->unit->trace_id), "its source's ID in formatted trace") \
    X(kind, TEXT, 0, text(kind_name(row->message.kind)), \
      "data for what software wrote; else flag, hardware, local_timestamp, global_timestamp, frequency, trigger, overflow or gap") \
    X(master, INTEGER, 0, known(row->message.master), "STM: who wrote it") \
    X(channel, INTEGER, 0, known(row->message.channel), "the stimulus port; for a hardware event, the DWT's discriminator") \
    X(value, INTEGER, VARIED, WHEN(row->message.size, word(row->message.value)), "its payload") \
    X(size, INTEGER, 0, integer_if(row->message.size, row->message.size), "of the payload, in bytes") \
    X(marked, INTEGER, 0, flag(row->message.is_marked), "STM: 1 if it was written with a marker") \
    X(timestamp, INTEGER, VARIED, WHEN(row->message.has_timestamp, word(row->message.timestamp)), \
      "the raw timestamp, if it has one of its own") \
    X(time_ns, INTEGER, VARIED | JOINED_ON, row->time, "on the same clock as the instruction trace") \
    X(time_estimated, INTEGER, 0, WHEN(row->time.present, flag(row->is_time_estimated)), \
      "1 if time_ns is that of an earlier or neighbouring timestamp") \
    X(etm_id, INTEGER, VARIED | JOINED_ON, row->etm_id, "ETE: the id of the etm_range that wrote it") \
    X(stream, INTEGER, 0, known(row->stream), "ETE: the stream of that range") \
    X(cpu, INTEGER, 0, known(row->cpu), "ETE: CPU number") \
    X(tid, INTEGER, 0, known(row->tid), "ETE: thread") \
    X(el, INTEGER, 0, known(row->el), "ETE: exception level") \
    X(buffer, TEXT, 0, buffer_of(row), "in a snapshot, the trace buffer's name") \
    X(file, TEXT, 0, text(row->input->recording->path), "the recording's path")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

static void add_message(struct message_source *source, const struct input *input,
                        const struct message *message) {
    const struct time_conversion *conversion = &input->recording->time_conversion;
    // A local timestamp counts another clock.
    bool is_dated = conversion->known && message->has_timestamp && message->kind != MESSAGE_LOCAL_TIMESTAMP;
    if (is_dated)
        source->latest_time = integer(counter_to_ns(conversion, message->timestamp));
    struct message_row row = {.message = *message,
                              .input = input,
                              .unit = source->reader.unit,
                              .time = source->latest_time,
                              .is_time_estimated = !is_dated,
                              .stream = UNKNOWN_ID,
                              .cpu = UNKNOWN_ID,
                              .tid = UNKNOWN_ID,
                              .el = UNKNOWN_ID};
    (void)vector_push(&source->rows, row);
}

static void read_unit(struct message_source *source, const struct input *input) {
    source->reader.recording = input->recording;
    source->reader.unit = &input->recording->units.items[source->unit];
    if (is_software_source(source->reader.unit) && software_reader_next(&source->reader)) {
        FOR_EACH (message, &source->reader.messages)
            add_message(source, input, message);
        return;
    }
    software_reader_free(&source->reader);
    source->latest_time = NO_VALUE;
    source->unit++;
}

static void add_instrumentation(struct message_source *source, struct flow *flow,
                                const struct instrumentation *found) {
    struct message_row row = {.message = message_of_kind(MESSAGE_DATA),
                              .input = flow->batch.stream->input,
                              .unit = flow->unit,
                              .etm_id = integer(batch_id(&flow->batch, found->position)),
                              .time = time_at(flow, found->position),
                              .is_time_estimated = true,
                              .stream = flow->batch.stream->number,
                              .cpu = found->cpu,
                              .tid = found->tid,
                              .el = found->el};
    row.message.value = found->value;
    row.message.size = sizeof found->value;
    (void)vector_push(&source->rows, row);
}

static void read_piece(struct message_source *source, const struct stream *stream) {
    if (source->piece == stream->piece_count) {
        source->stream++;
        source->piece = 0;
        return;
    }
    struct flow *flow = (struct flow *)etm_source.decode(stream, source->piece++, WANT_RECORDS | WANT_TIME);
    if (!flow)
        return;
    FOR_EACH (found, &flow->instrumentation)
        add_instrumentation(source, flow, found);
    batch_free(&flow->batch);
}

static bool can_hold_instrumentation(const struct recording *recording) {
    FOR_EACH (unit, &recording->units)
        if (unit->protocol == PROTOCOL_ETE && unit_version(unit) >= ETE_1_3)
            return true;
    return false;
}

static bool next(struct row_source *base, struct part *part) {
    struct message_source *source = (struct message_source *)base;
    source->rows.count = 0;
    while (source->rows.count == 0 && source->input < source->trace->inputs.count && !failed() &&
           keep_going()) {
        const struct input *input = source->trace->inputs.items[source->input];
        if (source->unit < input->recording->units.count) {
            read_unit(source, input);
        } else if (source->stream < input->streams[SOURCE_ETM].count &&
                   can_hold_instrumentation(input->recording)) {
            read_piece(source, &input->streams[SOURCE_ETM].items[source->stream]);
        } else {
            source->input++;
            source->unit = 0;
            source->stream = 0;
        }
    }
    *part = (struct part){.batch = &source->batch, .end = source->rows.count};
    return source->rows.count && !failed();
}

static void release(struct row_source *base) {
    struct message_source *source = (struct message_source *)base;
    software_reader_free(&source->reader);
    vector_free(&source->rows);
}

static struct row_source *open(const struct request *request) {
    struct message_source *source = row_source_new(sizeof *source, &request->filter, next, release);
    if (!source)
        return NULL;
    source->trace = request->trace;
    return &source->base;
}

const struct table software_trace_table = {
    .name = "software_trace",
    .description = "one row per message of an STM, an ITM or ETE's instrumentation, each source's in order",
    TABLE_COLUMNS(columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .open = open,
};
