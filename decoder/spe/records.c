// Parses a piece's packets into records.
#include "decoder/spe/piece.h"

enum { TYPICAL_RECORD_SIZE = 48, ALTERNATE_ISSUE_INDEX = 4 };

static bool note(struct spe_batch *batch, enum note_kind kind, const uint8_t *at) {
    uint64_t offset = batch->file_offset + (uint64_t)(at - batch->bytes.items);
    return notes_add(&batch->batch.notes, (struct note){kind, batch->fragment->cpu, offset, 1, NULL});
}

// Always inlined: given a constant header, the switch folds away.
__attribute__((always_inline)) static inline bool apply(struct spe_record *record, struct spe_packet packet) {
    switch (packet.type) {
    case SPE_ADDRESS:
        if (packet.index >= ADDRESS_COUNT)
            return false;
        record->addresses[packet.index] = packet.value;
        record->present |= (uint32_t)HAS_ADDRESS << packet.index;
        return true;
    case SPE_COUNTER:
        if (packet.index > COUNTER_TRANSLATION && packet.index != ALTERNATE_ISSUE_INDEX)
            return false;
        packet.index = MIN(packet.index, COUNTER_ALTERNATE_ISSUE);
        record->counters[packet.index] = (uint16_t)packet.value;
        record->present |= (uint32_t)HAS_COUNTER << packet.index;
        return true;
    case SPE_CONTEXT:
        if (packet.index > 1)
            return false;
        record->contexts[packet.index] = (uint32_t)packet.value;
        record->present &= ~(uint32_t)HAS_CONTEXT_EL2_LAST;
        record->present |= packet.index ? HAS_CONTEXT << 1 | HAS_CONTEXT_EL2_LAST : HAS_CONTEXT;
        return true;
    case SPE_OPERATION:
        record->operation_class = packet.index;
        record->subclass = (uint8_t)packet.value;
        record->present |= HAS_OPERATION;
        return true;
    case SPE_EVENTS:
        record->events = packet.value;
        record->present |= HAS_EVENTS;
        return true;
    case SPE_SOURCE:
        record->source = (uint16_t)packet.value;
        record->present |= HAS_SOURCE;
        return true;
    case SPE_TIMESTAMP:
        record->timestamp = packet.value;
        record->present |= HAS_TIMESTAMP;
        return true;
    default: return packet.type != SPE_UNKNOWN;
    }
}

__attribute__((noinline)) static size_t apply_rare(struct spe_batch *batch, struct spe_record *record,
                                                   const uint8_t *at) {
    struct spe_packet packet = spe_packet_at(at);
    if (apply(record, packet))
        return packet.size;
    if (packet.type == SPE_ADDRESS || packet.type == SPE_COUNTER) {
        record->present |= HAS_EXTRAS;
        (void)vector_push(&batch->extras, (struct spe_extra){(uint32_t)batch->records.count, packet});
    } else {
        note(batch, NOTE_unknown_packet, at);
    }
    return packet.size;
}

static size_t padding_at(const uint8_t *at) {
    uint64_t word = load_u64(at);
    return word ? (size_t)__builtin_ctzll(word) / 8 : 8;
}

// A case per usual header gives each a constant length, so the next header's address waits on no load.
#define USUAL(header)                                                                                        \
    case header:                                                                                             \
        apply(record, spe_short_packet(header, at + 1));                                                     \
        at += 1 + spe_payload_size(header);                                                                  \
        break

// Returns the byte after the record, or NULL if the bytes end first.
static const uint8_t *parse_record(struct spe_batch *batch, struct spe_record *record, const uint8_t *at,
                                   const uint8_t *end) {
    while (at < end) {
        switch (*at) {
            // clang-format off
        USUAL(0xb0); USUAL(0xb1); USUAL(0xb2); USUAL(0xb3); USUAL(0xb4); USUAL(0x98); USUAL(0x99); USUAL(0x9a);
        USUAL(0x48); USUAL(0x49); USUAL(0x4a); USUAL(0x42); USUAL(0x52); USUAL(0x62); USUAL(0x43); USUAL(0x53);
        USUAL(0x64); USUAL(0x65);
            // clang-format on
        case 0x00: at += padding_at(at); break;
        case 0x01: return at + 1;
        case 0x71: apply(record, spe_short_packet(0x71, at + 1)); return at + 9 <= end ? at + 9 : NULL;
        default: at += apply_rare(batch, record, at);
        }
    }
    return NULL;
}

static bool parse_records(struct spe_batch *batch) {
    const uint8_t *at = batch->bytes.items, *end = at + batch->bytes.count;
    if (!vector_borrow(batch->batch.stream->input->recycler, &batch->records,
                       batch->bytes.count / TYPICAL_RECORD_SIZE))
        return false;
    while (at < end && vector_reserve(&batch->records, 1)) {
        struct spe_record *record = &batch->records.items[batch->records.count];
        const uint8_t *start = at;
        record->present = 0;
        at = parse_record(batch, record, at, end);
        if (!at)
            return !record->present || note(batch, NOTE_cut_packet, start);
        batch->records.count += (record->present & ~(uint32_t)HAS_TIMESTAMP) != 0;
    }
    return !failed();
}

// A run of padding is one packet.
static bool list_packets(struct spe_batch *batch) {
    const uint8_t *bytes = batch->bytes.items;
    if (!vector_borrow(batch->batch.stream->input->recycler, &batch->packet_offsets, batch->bytes.count + 1))
        return false;
    uint32_t at = 0;
    for (bool was_padding = false; at + spe_packet_at(bytes + at).size <= batch->bytes.count;) {
        if (bytes[at] || !was_padding)
            batch->packet_offsets.items[batch->packet_offsets.count++] = at;
        was_padding = !bytes[at];
        at += spe_packet_at(bytes + at).size;
    }
    batch->packet_offsets.items[batch->packet_offsets.count++] = at;
    return true;
}

static void destroy(struct batch *base) {
    struct spe_batch *batch = (struct spe_batch *)base;
    vector_return(base->stream->input->recycler, &batch->bytes);
    vector_return(base->stream->input->recycler, &batch->records);
    vector_return(base->stream->input->recycler, &batch->packet_offsets);
    vector_free(&batch->extras);
    vector_free(&batch->whos);
}

struct spe_batch *spe_read_piece(const struct stream *stream, size_t piece, size_t limit, enum wants kind) {
    const struct spe_stream *detail = stream->detail;
    struct spe_batch *batch = batch_new(sizeof *batch, stream, piece, destroy);
    if (!batch)
        return NULL;
    if (spe_load(batch, &detail->pieces.items[piece], limit)) {
        if (kind == WANT_PACKETS && list_packets(batch))
            batch->batch.count = batch->packet_offsets.count - 1;
        if (kind == WANT_RECORDS && parse_records(batch)) {
            batch->batch.count = batch->records.count;
            vector_return(stream->input->recycler, &batch->bytes);
        }
    }
    return (struct spe_batch *)batch_finish(&batch->batch);
}
