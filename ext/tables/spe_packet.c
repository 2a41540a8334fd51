#include "ext/tables/spe_common.h"

#define START (SPE->packet_offsets.items[index])

static bool has_value(struct spe_packet packet) {
    return packet.type != SPE_PADDING && packet.size > 1;
}

static bool append_text(byte_vector *fields, const char *text) {
    return bytes_append(fields, text, strlen(text));
}

// printf would take a third of the time that listing the packets does.
static inline bool append_number(byte_vector *fields, const char *prefix, uint64_t value, unsigned base) {
    char digits[20], *start = digits + sizeof digits;
    do
        *--start = "0123456789abcdef"[value % base];
    while (value /= base);
    return append_text(fields, prefix) &&
           bytes_append(fields, start, (size_t)(digits + sizeof digits - start));
}

static bool write_fields(byte_vector *fields, struct spe_packet packet) {
    const char *name = spe_packet_index_name(packet);
    bool is_indexed = packet.type >= SPE_CONTEXT && packet.type <= SPE_COUNTER;
    if (!has_value(packet) || !(is_indexed && !name ? append_number(fields, "index_", packet.index, 10)
                                                    : append_text(fields, name ? name : "value")))
        return false;
    if (packet.type == SPE_COUNTER || packet.type == SPE_TIMESTAMP || packet.type == SPE_SOURCE)
        return append_number(fields, "=", packet.value, 10);
    bool is_code = packet.type == SPE_ADDRESS && name && packet.index != ADDRESS_DATA &&
                   packet.index != ADDRESS_PHYSICAL;
    if (!is_code)
        return append_number(fields, "=0x", packet.value, 16);
    return append_number(fields, "=0x", spe_virtual_address(packet.value), 16) &&
           append_number(fields, " el=", bits_of(packet.value, 62, 61), 10) &&
           append_text(fields, " security=") && append_text(fields, spe_security_name(packet.value));
}

#define ROW struct spe_packet row = spe_packet_at(SPE->bytes.items + START)
// clang-format off
#define COLUMNS(X) \
    STREAM_COLUMN(X, batch->stream->number) \
    X(cpu, INTEGER, IS_CPU, known(batch->stream->cpu), "CPU number") \
    X(file_offset, INTEGER, VARIED, word(SPE->file_offset + START), "where it starts") \
    X(type, TEXT, 0, text(spe_packet_type_name(row.type)), \
      "address, counter, context, operation, events, data_source, timestamp, end, padding or unknown") \
    X(packet_index, INTEGER, 0, integer_if(row.type >= SPE_CONTEXT && row.type <= SPE_COUNTER, row.index), \
      "which address, counter or context, or the class of operation") \
    X(bytes, BLOB, TRANSIENT, SCRATCH_BLOB(batch, SPE->bytes.items + START, SPE->packet_offsets.items[index + 1] - START), \
      "the packet; a run of padding is one row") \
    X(value, INTEGER, VARIED, integer_if(has_value(row), (int64_t)row.value), "its payload") \
    X(fields, TEXT, TRANSIENT, SCRATCH_TEXT(batch, write_fields(&batch->scratch, row)), \
      "its content as key=value words") \
    FILE_COLUMN(X, batch->stream->input->recording)
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {TRACE_PARAMETER, COLUMNS(DESCRIBE_COLUMN)};

const struct table spe_packet_table = {
    .name = "spe_packet",
    .description = "one row per SPE packet",
    TABLE_COLUMNS(columns),
    .source = &spe_source,
    .size = TABLE_LARGE,
    .rows = WANT_PACKETS,
};
