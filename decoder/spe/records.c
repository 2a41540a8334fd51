// Parses a piece's packets into records.
#include "decoder/spe/piece.h"
#include "decoder/spe/shapes.h"

enum { TYPICAL_RECORD_SIZE = 48 };

static bool note(struct spe_batch *batch, enum note_kind kind, const uint8_t *at) {
    uint64_t offset = batch->file_offset + (uint64_t)(at - batch->bytes.items);
    return notes_add(&batch->batch.notes,
                     (struct note){.kind = kind, .cpu = batch->fragment->cpu, .offset = offset, .amount = 1});
}

// Always inlined: given a constant header, the switch folds away and `present` stays in a register.
__attribute__((always_inline)) static inline bool apply(struct spe_record *record, uint32_t *present,
                                                        struct spe_packet packet) {
    switch (packet.type) {
    case SPE_ADDRESS:
        if (packet.index >= ADDRESS_COUNT)
            return false;
        record->addresses[packet.index] = packet.value;
        *present |= (uint32_t)HAS_ADDRESS << packet.index;
        return true;
    case SPE_COUNTER:
        if (packet.index > COUNTER_TRANSLATION && packet.index != ALTERNATE_ISSUE_INDEX)
            return false;
        packet.index = MIN(packet.index, COUNTER_ALTERNATE_ISSUE);
        record->counters[packet.index] = (uint16_t)packet.value;
        *present |= (uint32_t)HAS_COUNTER << packet.index;
        return true;
    case SPE_CONTEXT:
        if (packet.index > 1)
            return false;
        record->contexts[packet.index] = (uint32_t)packet.value;
        *present |= (uint32_t)HAS_CONTEXT << packet.index;
        return true;
    case SPE_OPERATION:
        record->operation_class = packet.index;
        record->subclass = (uint8_t)packet.value;
        *present |= HAS_OPERATION;
        return true;
    case SPE_EVENTS:
        record->events = packet.value;
        *present |= HAS_EVENTS;
        return true;
    case SPE_SOURCE:
        record->source = (uint16_t)packet.value;
        *present |= HAS_SOURCE;
        return true;
    case SPE_TIMESTAMP:
        record->timestamp = packet.value;
        *present |= HAS_TIMESTAMP;
        return true;
    default: return packet.type != SPE_UNKNOWN;
    }
}

__attribute__((noinline)) static size_t apply_rare(struct spe_batch *batch, struct spe_record *record,
                                                   const uint8_t *at) {
    struct spe_packet packet = spe_packet_at(at);
    if (apply(record, &record->present, packet))
        return packet.size;
    if (packet.type == SPE_ADDRESS || packet.type == SPE_COUNTER) {
        record->present |= HAS_EXTRAS;
        (void)vector_push(&batch->extras,
                          (struct spe_extra){.record = (uint32_t)batch->records.count, .packet = packet});
    } else {
        note(batch, NOTE_unknown_packet, at);
    }
    return packet.size;
}

// Constant steps, so that the next header's address waits on no load.
static inline const uint8_t *after_padding(const uint8_t *at, const uint8_t *end) {
    while (at < end && !load_u64(at))
        at += 8;
    return at < end ? at + __builtin_ctzll(load_u64(at)) / 8 : at;
}

#define TAKE(header)                                                                                         \
    if (*at == (header)) {                                                                                   \
        apply(record, present, spe_short_packet(header, at + 1));                                            \
        at += 1 + spe_payload_size(header);                                                                  \
    }
// Its class is hard to predict, so one branch serves all four.
#define TAKE_OPERATION()                                                                                     \
    if ((*at & ~INDEX_BITS) == HEADER_OPERATION) {                                                           \
        apply(record, present, (struct spe_packet){at[1], SPE_OPERATION, *at & INDEX_BITS, 2});              \
        at += 2;                                                                                             \
    }

// Tries the usual packets in their usual orders, which costs less than a dispatch on each. Any other order
// only takes more calls. It stops in the zeros after the last byte.
__attribute__((always_inline)) static inline const uint8_t *take_usual(struct spe_record *record,
                                                                       uint32_t *present, const uint8_t *at) {
    // clang-format off
    TAKE(HEADER_ADDRESS | ADDRESS_PC) TAKE(HEADER_CONTEXT) TAKE(HEADER_CONTEXT | 1) TAKE_OPERATION()
    TAKE(HEADER_EVENTS | TWO_BYTES) TAKE(HEADER_COUNTER | COUNTER_ISSUE) TAKE(HEADER_COUNTER | COUNTER_TOTAL)
    TAKE(HEADER_EVENTS | TWO_BYTES) TAKE(HEADER_EVENTS | FOUR_BYTES) TAKE(HEADER_EVENTS) TAKE_OPERATION()
    TAKE(HEADER_ADDRESS | ADDRESS_TARGET) TAKE(HEADER_ADDRESS | ADDRESS_PREVIOUS_TARGET)
    TAKE(HEADER_ADDRESS | ADDRESS_DATA) TAKE(HEADER_COUNTER | COUNTER_TRANSLATION)
    TAKE(HEADER_ADDRESS | ADDRESS_PHYSICAL) TAKE(HEADER_SOURCE) TAKE(HEADER_SOURCE | TWO_BYTES)
        // clang-format on
        return at;
}

// Returns the byte after the record, or NULL if the bytes end first.
static const uint8_t *parse_record(struct spe_batch *batch, struct spe_record *record, const uint8_t *at,
                                   const uint8_t *end) {
    for (uint32_t present = 0;;) {
        const uint8_t *start = at;
        at = after_padding(take_usual(record, &present, at), end);
        record->present = present;
        if (at >= end)
            return NULL;
        if (*at == HEADER_TIMESTAMP) {
            apply(record, &record->present, spe_short_packet(HEADER_TIMESTAMP, at + 1));
            return at + 9 <= end ? at + 9 : NULL;
        }
        if (*at == HEADER_END)
            return at + 1;
        if (at == start) {
            at += apply_rare(batch, record, at);
            present = record->present;
        }
    }
}

// Returns the byte after the last record that it could read.
static const uint8_t *read_known_shapes(struct spe_batch *batch, const struct spe_shapes *shapes,
                                        const uint8_t *at, const uint8_t *end) {
    struct spe_record *record = batch->records.items + batch->records.count;
    const struct spe_record *full = batch->records.items + batch->records.capacity;
    for (; record < full && end - at >= SHAPE_SIZE; record++) {
        const struct spe_shape *shape = spe_shapes_find(shapes, at);
        if (!shape)
            break;
        spe_shape_read(shape, at, record);
        // Keeps the branch, so that the next record of the usual size need not wait for this one's shape.
        if (shape->size == SHAPE_SIZE)
            at += SHAPE_SIZE;
        else
            at += *(const volatile uint8_t *)&shape->size;
    }
    batch->records.count = (size_t)(record - batch->records.items);
    return at;
}

static bool parse_records(struct spe_batch *batch) {
    const uint8_t *at = batch->bytes.items, *end = at + batch->bytes.count;
    if (!vector_borrow(batch->batch.stream->input->recycler, &batch->records,
                       batch->bytes.count / TYPICAL_RECORD_SIZE))
        return false;
    struct spe_shapes shapes = {0};
    while (at < end) {
        at = read_known_shapes(batch, &shapes, at, end);
        if (at == end || !vector_reserve(&batch->records, 1))
            break;
        struct spe_record *record = &batch->records.items[batch->records.count];
        const uint8_t *start = at;
        at = parse_record(batch, record, at, end);
        if (!at)
            return !record->present || note(batch, NOTE_cut_packet, start);
        spe_shapes_learn(&shapes, start, (size_t)(at - start), record);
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
    free(batch->data_fields);
    vector_free(&batch->extras);
    vector_free(&batch->thread_spans);
}

struct spe_batch *spe_read(const struct stream *stream, const struct spe_piece *piece, size_t limit,
                           enum wants kind) {
    struct spe_batch *batch = batch_new(sizeof *batch, stream, 0, destroy);
    if (!batch)
        return NULL;
    if (spe_load(batch, piece, limit)) {
        if (kind == WANT_PACKETS && list_packets(batch))
            batch->batch.count = batch->packet_offsets.count - 1;
        if (kind == WANT_RECORDS && parse_records(batch)) {
            batch->batch.count = batch->records.count;
            vector_return(stream->input->recycler, &batch->bytes);
        }
    }
    return (struct spe_batch *)batch_finish(&batch->batch);
}

struct spe_batch *spe_read_piece(const struct stream *stream, size_t piece, size_t limit, enum wants kind) {
    const struct spe_stream *detail = stream->detail;
    struct spe_batch *batch = spe_read(stream, &detail->pieces.items[piece], limit, kind);
    if (batch)
        batch->batch.piece = piece;
    return batch;
}
