#include "decoder/etm/packet_rows.h"
#include "ext/tables/etm_common.h"

#define PACKETS ((struct packet_batch *)batch)

static struct cell value_of(const struct packet_batch *batch, const struct packet_row *row) {
    uint64_t value;
    return WHEN(packet_row_value(batch, row, &value), word(value));
}

#define ROW const struct packet_row *row = &PACKETS->rows.items[index]
// clang-format off
#define COLUMNS(X) \
    STREAM_COLUMN(X, batch->stream->number) \
    X(cpu, INTEGER, IS_CPU, known(PACKETS->loaded.piece.cpu), "CPU number") \
    X(trace_id, INTEGER, 0, integer_if(!PACKETS->loaded.piece.lane->is_raw, PACKETS->loaded.piece.unit->trace_id), \
      "its ID in formatted trace") \
    X(file_offset, INTEGER, VARIED, word(file_offset_of(&PACKETS->loaded, row->offset)), \
      "where it starts; in formatted trace, its frame") \
    X(type, TEXT, 0, text(packet_row_type(PACKETS, row)), "such as atom, address, timestamp or bad") \
    X(bytes, BLOB, TRANSIENT, SCRATCH_BLOB(batch, PACKETS->loaded.bytes.items + row->offset, row->size), \
      "the packet; for bad, all up to the next sync point") \
    X(value, INTEGER, VARIED, value_of(PACKETS, row), "its address, timestamp, count or exception number") \
    X(fields, TEXT, TRANSIENT, SCRATCH_TEXT(batch, packet_row_fields(PACKETS, row, &batch->scratch) && batch->scratch.count), \
      "its content as key=value words") \
    BUFFER_COLUMN(X, batch->stream) \
    FILE_COLUMN(X, batch->stream->input->recording)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

const struct table etm_packet_table = {
    .name = "etm_packet",
    .description = "one row per ETM packet, from the first sync point on",
    TABLE_COLUMNS(columns),
    .source = &etm_source,
    .size = TABLE_LARGE,
    .rows = WANT_PACKETS,
};
