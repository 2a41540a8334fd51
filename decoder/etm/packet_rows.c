#include "decoder/etm/packet_rows.h"

#include "decoder/etm/flow.h"
#include "decoder/etm/opencsd.h"
#include "decoder/etm/wire.h"

#include <inttypes.h>

static struct packet_row *last_row(struct packet_batch *batch) {
    return batch->rows.items && batch->rows.count ? vector_last(&batch->rows) : NULL;
}

static bool add_row(struct packet_batch *batch, uint32_t first, uint32_t offset) {
    struct packet_row *before = last_row(batch);
    if (before && before->size == 0 && offset > before->offset)
        before->size = offset - before->offset;
    bool is_owned =
        offset >= batch->loaded.own_start && offset < MIN(batch->loaded.own_end, batch->loaded.bytes.count);
    return !is_owned ||
           vector_push(&batch->rows, (struct packet_row){.first = first, .count = 1, .offset = offset});
}

static bool list_packets(struct packet_batch *batch) {
    if (!packets_parse(&batch->packets, &batch->loaded, SIZE_MAX, PARSE_TO_LIST) ||
        !vector_borrow(batch->batch.stream->input->recycler, &batch->rows, batch->packets.list.count))
        return false;
    FOR_EACH (packet, &batch->packets.list) {
        struct packet_row *before = last_row(batch);
        bool is_damage = packet->type == PACKET_BREAK &&
                         (packet->value == NOTE_bad_packet || packet->value == NOTE_cut_packet);
        if (packet->type == PACKET_BREAK && !is_damage)
            continue;
        if (before && before->offset == packet->offset)
            before->count++;
        else if (!add_row(batch, (uint32_t)(packet - batch->packets.list.items), packet->offset))
            return false;
    }
    return true;
}

static bool on_old_packet(void *context, uint32_t index, const void *packet) {
    struct packet_batch *batch = context;
    char text[256] = "";
    opencsd_describe_packet(batch->loaded.piece.unit, packet, text, sizeof text);
    return add_row(batch, (uint32_t)batch->texts.count, index) &&
           bytes_append(&batch->texts, text, strlen(text) + 1);
}

static bool list_old_packets(struct packet_batch *batch) {
    struct opencsd_client client = {.context = batch, .packet = on_old_packet};
    return opencsd_list_packets(&batch->loaded, batch->loaded.bytes.count, client);
}

static void destroy(struct batch *base) {
    struct packet_batch *batch = (struct packet_batch *)base;
    packets_free(&batch->packets, &batch->loaded);
    piece_bytes_free(&batch->loaded);
    vector_return(base->stream->input->recycler, &batch->rows);
    vector_free(&batch->texts);
}

struct batch *decode_packet_rows(const struct stream *stream, size_t piece) {
    struct packet_batch *batch = batch_new(sizeof *batch, stream, piece, destroy);
    if (!batch)
        return NULL;
    if (piece_bytes_load(&batch->loaded, stream, piece, LOAD_WITH_OFFSETS) &&
        batch->loaded.start != NO_SYNC_FOUND) {
        bool is_listed =
            is_old_protocol(batch->loaded.piece.unit) ? list_old_packets(batch) : list_packets(batch);
        if (is_listed) // this gives the last row its size
            add_row(batch, 0, (uint32_t)batch->loaded.bytes.count);
    }
    batch->batch.count = batch->rows.count;
    batch->batch.bytes += vector_bytes(&batch->rows) + vector_bytes(&batch->packets.list) +
                          vector_bytes(&batch->texts) + vector_bytes(&batch->loaded.bytes) +
                          vector_bytes(&batch->loaded.origins);
    return batch_finish(&batch->batch);
}

// By the header byte, each entry up to the next.
// clang-format off
static const struct {
    uint8_t first_header;
    const char *name;
} types[] = {
    {0x01, "trace_info"}, {0x02, "timestamp"}, {0x04, "trace_on"}, {0x05, "function_return"},
    {0x06, "exception"}, {0x07, "exception_return"}, {0x09, "instrumentation"}, {0x0a, "transaction_start"},
    {0x0b, "transaction_commit"}, {0x0c, "cycle_count"}, {0x20, "data_sync"}, {0x2d, "commit"},
    {0x2e, "cancel"}, {0x30, "mispredict"}, {0x34, "cancel"}, {0x40, "conditional"}, {0x70, "ignore"},
    {0x71, "event"}, {0x80, "context"}, {0x82, "address_with_context"}, {0x88, "timestamp_marker"},
    {0x90, "address"}, {0xa0, "q"}, {0xb0, "source_address"}, {0xc0, "atom"},
};
// clang-format on

const char *packet_row_type(const struct packet_batch *batch, const struct packet_row *row) {
    if (is_old_protocol(batch->loaded.piece.unit))
        return batch->loaded.piece.unit->protocol == PROTOCOL_PTM ? "ptm" : "etmv3";
    const struct packet *packet = &batch->packets.list.items[row->first];
    if (packet->type == PACKET_BREAK)
        return packet->value == NOTE_cut_packet ? "incomplete" : "bad";
    uint8_t header = batch->loaded.bytes.items[row->offset];
    if (packet->type == PACKET_SYNC)
        return "async";
    if (header == HEADER_EXTENSION)
        return batch->loaded.bytes.items[row->offset + 1] == EXTENSION_OVERFLOW ? "overflow" : "discard";
    return types[PARTITION_POINT(i, 0, COUNT_OF(types), types[i].first_header <= header) - 1].name;
}

bool packet_row_value(const struct packet_batch *batch, const struct packet_row *row, uint64_t *value) {
    if (is_old_protocol(batch->loaded.piece.unit))
        return false;
    const struct packet *packet = &batch->packets.list.items[row->first + row->count - 1];
    *value = packet->value;
    return packet->type == PACKET_ADDRESS || packet->type == PACKET_SOURCE_ADDRESS ||
           packet->type == PACKET_TIMESTAMP || packet->type == PACKET_CYCLES ||
           packet->type == PACKET_EXCEPTION || packet->type == PACKET_INSTRUMENTATION ||
           packet->type == PACKET_Q || packet->type == PACKET_COMMIT;
}

static bool describe_atoms(const struct packet *packet, byte_vector *text) {
    char atoms[48] = "atoms=";
    size_t length = strlen(atoms);
    for (unsigned i = 0; i < packet->detail; i++)
        atoms[length++] = packet->value >> i & 1 ? 'E' : 'N';
    return bytes_append(text, atoms, length);
}

static bool describe_context(const struct packet *packet, byte_vector *text) {
    uint8_t bits = packet->detail;
    return bytes_format(text, "el=%d aarch64=%d nonsecure=%d nse=%d", bits & CONTEXT_LEVEL,
                        !!(bits & CONTEXT_64_BIT), !!(bits & CONTEXT_NONSECURE), !!(bits & CONTEXT_NSE)) &&
           (!(bits & CONTEXT_HAS_ID) ||
            bytes_format(text, " context_id=%" PRIu32, (uint32_t)packet->value)) &&
           (!(bits & CONTEXT_HAS_VMID) || bytes_format(text, " vmid=%" PRIu64, packet->value >> 32));
}

static bool describe(const struct packet_batch *batch, const struct packet *packet, byte_vector *text) {
    static const char *const numbers[PACKET_BREAK + 1] = {[PACKET_TIMESTAMP] = "timestamp",
                                                          [PACKET_CYCLES] = "cycles",
                                                          [PACKET_TRACE_INFO] = "speculation_depth",
                                                          [PACKET_Q] = "instructions",
                                                          [PACKET_COMMIT] = "commit",
                                                          [PACKET_CANCEL] = "cancel"};
    switch (packet->type) {
    case PACKET_ATOMS: return describe_atoms(packet, text);
    case PACKET_CONTEXT: return describe_context(packet, text);
    case PACKET_ADDRESS:
    case PACKET_SOURCE_ADDRESS:
        return bytes_format(text, "address=0x%" PRIx64 "%s", packet->value, packet->detail ? " thumb=1" : "");
    case PACKET_EXCEPTION:
        return bytes_format(text, "exception=%s",
                            exception_name(batch->loaded.piece.unit, (uint32_t)packet->value));
    case PACKET_MISPREDICT: return bytes_format(text, "mispredict=1");
    case PACKET_INSTRUMENTATION:
        return bytes_format(text, "el=%d value=0x%" PRIx64, packet->detail, packet->value);
    case PACKET_OTHER: return !packet->value || bytes_format(text, "events=0x%" PRIx64, packet->value);
    default:
        return !numbers[packet->type] ||
               bytes_format(text, "%s=%" PRIu64, numbers[packet->type], packet->value);
    }
}

bool packet_row_fields(const struct packet_batch *batch, const struct packet_row *row, byte_vector *text) {
    if (is_old_protocol(batch->loaded.piece.unit))
        return bytes_format(text, "%s", (const char *)batch->texts.items + row->first);
    for (uint32_t i = 0; i < row->count; i++)
        if ((text->count && !bytes_append(text, " ", 1)) ||
            !describe(batch, &batch->packets.list.items[row->first + i], text))
            return false;
    return true;
}
