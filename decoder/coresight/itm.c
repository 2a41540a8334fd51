// The Instrumentation Trace Macrocell of Cortex-M cores, and the DWT's events that share its stream. OpenCSD
// decodes it only from version 1.7.1 on.
#include "decoder/base/reader.h"
#include "decoder/coresight/messages.h"

enum { SYNC_ZEROS = 5, SYNC_END = 0x80, MORE = 0x80, CHANNELS_PER_PAGE = 32, LONGEST_PACKET = 7 };
enum { HEADER_OVERFLOW = 0x70, HEADER_LOW_TIMESTAMP = 0x94, HEADER_HIGH_TIMESTAMP = 0xb4 };
enum { SOURCE_SIZE = 3, SOURCE_IS_HARDWARE = 4, LOW_TIMESTAMP_BITS = 26 };

enum packet_kind { SOURCE, LOCAL_TIMESTAMP, LOW_TIMESTAMP, HIGH_TIMESTAMP, EXTENSION, OVERFLOW, RESERVED };

// The state between two bytes.
struct itm_decoder {
    struct message_decoder base;
    bool has_syncs, is_synced;
    size_t zeros; // how many came last
    uint8_t packet[LONGEST_PACKET];
    size_t size;
    int32_t page;
    uint64_t local_time, global_time;
    bool has_high_bits; // of the global time
};

static enum packet_kind kind_of(uint8_t header) {
    if (header & SOURCE_SIZE)
        return SOURCE;
    if (header == HEADER_OVERFLOW)
        return OVERFLOW;
    if (header == HEADER_LOW_TIMESTAMP || header == HEADER_HIGH_TIMESTAMP)
        return header == HEADER_LOW_TIMESTAMP ? LOW_TIMESTAMP : HIGH_TIMESTAMP;
    if (header & 0x08)
        return EXTENSION;
    bool is_local = (header & 0x0f) == 0 && (header < MORE || header >= 0xc0);
    return is_local ? LOCAL_TIMESTAMP : RESERVED;
}

static size_t longest_of(uint8_t header) {
    static const size_t source_sizes[] = {0, 1, 2, 4};
    if (kind_of(header) == SOURCE)
        return 1 + source_sizes[header & SOURCE_SIZE];
    return header == HEADER_HIGH_TIMESTAMP ? LONGEST_PACKET : 5;
}

static uint64_t continued_value(const struct itm_decoder *itm) {
    uint64_t value = 0;
    for (size_t i = 1; i < itm->size; i++)
        value |= (uint64_t)(itm->packet[i] & ~MORE) << 7 * (i - 1);
    return value;
}

static void add(struct itm_decoder *itm, struct message message) {
    (void)vector_push(itm->base.messages, message);
}

static void take_source(struct itm_decoder *itm) {
    bool is_hardware = itm->packet[0] & SOURCE_IS_HARDWARE;
    struct message message = message_of_kind(is_hardware ? MESSAGE_HARDWARE : MESSAGE_DATA);
    message.channel = (itm->packet[0] >> 3) + (is_hardware ? 0 : itm->page * CHANNELS_PER_PAGE);
    message.size = (uint8_t)(itm->size - 1);
    memcpy(&message.value, itm->packet + 1, message.size);
    add(itm, message);
}

static uint64_t local_ticks_per_count(const struct trace_unit *unit) {
    enum { ITMTCR_SWOENA = 1 << 4 };
    return unit->config & ITMTCR_SWOENA ? 1U << 2 * bits_of(unit->config, 9, 8) : 1;
}

static void take_local_timestamp(struct itm_decoder *itm) {
    struct message message = message_of_kind(MESSAGE_LOCAL_TIMESTAMP);
    message.value = itm->size == 1 ? bits_of(itm->packet[0], 6, 4) : continued_value(itm);
    message.size = (uint8_t)MAX(itm->size - 1, 1);
    itm->local_time += message.value * local_ticks_per_count(itm->base.unit);
    message.has_timestamp = true;
    message.timestamp = itm->local_time;
    add(itm, message);
}

// The low bits come on their own while the high ones stay the same.
static void take_global_timestamp(struct itm_decoder *itm, bool is_high) {
    enum { WRAPS_BIT = 27 };
    uint64_t value = continued_value(itm);
    if (is_high) {
        itm->global_time = value << LOW_TIMESTAMP_BITS | bits_of(itm->global_time, LOW_TIMESTAMP_BITS - 1, 0);
        itm->has_high_bits = true;
    } else {
        uint64_t sent = ((uint64_t)1 << MIN(7 * (itm->size - 1), LOW_TIMESTAMP_BITS)) - 1;
        itm->global_time = (itm->global_time & ~sent) | (value & sent);
        itm->has_high_bits &= !bits_of(value, WRAPS_BIT, WRAPS_BIT);
    }
    struct message message = message_of_kind(MESSAGE_GLOBAL_TIMESTAMP);
    message.has_timestamp = true;
    message.timestamp = itm->global_time;
    if (itm->has_high_bits)
        add(itm, message);
}

static void take_packet(struct itm_decoder *itm) {
    uint8_t header = itm->packet[0];
    switch (kind_of(header)) {
    case SOURCE: take_source(itm); break;
    case LOCAL_TIMESTAMP: take_local_timestamp(itm); break;
    case LOW_TIMESTAMP:
    case HIGH_TIMESTAMP: take_global_timestamp(itm, header == HEADER_HIGH_TIMESTAMP); break;
    case OVERFLOW:
        add(itm, message_of_kind(MESSAGE_OVERFLOW));
        itm->local_time = 0;
        break;
    default:
        if (itm->size == 1 && !(header & SOURCE_IS_HARDWARE))
            itm->page = (int32_t)bits_of(header, 6, 4);
    }
    itm->size = 0;
}

static void lose_sync(struct message_decoder *decoder) {
    struct itm_decoder *itm = (struct itm_decoder *)decoder;
    if (itm->is_synced)
        add(itm, message_of_kind(MESSAGE_GAP));
    *itm = (struct itm_decoder){.base = itm->base, .has_syncs = itm->has_syncs, .is_synced = !itm->has_syncs};
}

static void add_to_packet(struct itm_decoder *itm, uint8_t byte) {
    itm->packet[itm->size++] = byte;
    enum packet_kind kind = kind_of(itm->packet[0]);
    bool is_full = itm->size == longest_of(itm->packet[0]);
    bool goes_on = kind == SOURCE || (kind == EXTENSION && byte & MORE) ? !is_full : byte & MORE;
    if (kind == RESERVED || (goes_on && is_full))
        lose_sync(&itm->base);
    else if (!goes_on)
        take_packet(itm);
}

static void take(struct message_decoder *decoder, const uint8_t *bytes, size_t size) {
    struct itm_decoder *itm = (struct itm_decoder *)decoder;
    for (const uint8_t *byte = bytes; byte < bytes + size; byte++) {
        bool ends_sync = *byte == SYNC_END && itm->zeros >= SYNC_ZEROS;
        itm->zeros = *byte ? 0 : itm->zeros + 1;
        if (ends_sync) {
            itm->is_synced = true;
            itm->size = 0;
        } else if (itm->is_synced && (*byte || itm->size)) {
            add_to_packet(itm, *byte);
        }
    }
}

static void free_decoder(struct message_decoder *decoder) {
    free(decoder);
}

bool itm_has_sync(const uint8_t *bytes, size_t size) {
    static const uint8_t sync[SYNC_ZEROS + 1] = {[SYNC_ZEROS] = SYNC_END};
    return size > 0 && memmem(bytes, size, sync, sizeof sync);
}

struct message_decoder *itm_decoder_new(const struct trace_unit *unit, message_vector *messages,
                                        bool has_syncs) {
    struct itm_decoder *itm = NEW(struct itm_decoder);
    if (!itm)
        return NULL;
    itm->base = (struct message_decoder){
        .unit = unit, .messages = messages, .take = take, .lose_sync = lose_sync, .free = free_decoder};
    itm->has_syncs = has_syncs;
    itm->is_synced = !has_syncs;
    return &itm->base;
}
