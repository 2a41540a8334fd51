// SPE's packet format.
#pragma once

#include "decoder/base/reader.h"

enum spe_packet_type {
    SPE_PADDING,
    SPE_END,
    SPE_TIMESTAMP,
    SPE_EVENTS,
    SPE_SOURCE,
    SPE_CONTEXT,
    SPE_OPERATION,
    SPE_ADDRESS,
    SPE_COUNTER,
    SPE_UNKNOWN,
};

// Readers load whole words, so SPE_SLACK readable bytes must follow the last packet's header.
enum { SPE_MAX_PACKET = 10, SPE_SLACK = 16 };

// A header is one of these, with an index or a payload size in the bits below.
enum {
    HEADER_PADDING = 0x00,
    HEADER_END = 0x01,
    HEADER_EVENTS = 0x42,
    HEADER_SOURCE = 0x43,
    HEADER_OPERATION = 0x48,
    HEADER_CONTEXT = 0x64,
    HEADER_TIMESTAMP = 0x71,
    HEADER_COUNTER = 0x98,
    HEADER_ADDRESS = 0xb0,
};
enum { INDEX_BITS = 0x03, WIDE_INDEX_BITS = 0x07, SIZE_BITS = 0x30, TWO_BYTES = 0x10, FOUR_BYTES = 0x20 };

// `size` includes the header.
struct spe_packet {
    uint64_t value;
    uint8_t type, index, size;
};

static inline uint8_t spe_payload_size(uint8_t header) {
    return (uint8_t)(header < 0x40 ? 0 : 1 << (header >> 4 & 3));
}

__attribute__((always_inline)) static inline enum spe_packet_type spe_type_of(uint8_t header) {
    if (header == HEADER_PADDING)
        return SPE_PADDING;
    if (header == HEADER_END)
        return SPE_END;
    if (header == HEADER_TIMESTAMP)
        return SPE_TIMESTAMP;
    if ((header & ~WIDE_INDEX_BITS) == HEADER_ADDRESS)
        return SPE_ADDRESS;
    if ((header & ~WIDE_INDEX_BITS) == HEADER_COUNTER)
        return SPE_COUNTER;
    if ((header & ~SIZE_BITS) == HEADER_EVENTS)
        return SPE_EVENTS;
    if ((header & ~SIZE_BITS) == HEADER_SOURCE)
        return SPE_SOURCE;
    if ((header & ~INDEX_BITS) == HEADER_OPERATION)
        return SPE_OPERATION;
    return (header & ~INDEX_BITS) == HEADER_CONTEXT ? SPE_CONTEXT : SPE_UNKNOWN;
}

__attribute__((always_inline)) static inline struct spe_packet spe_short_packet(uint8_t header,
                                                                                const uint8_t *payload) {
    uint8_t size = spe_payload_size(header), type = (uint8_t)spe_type_of(header);
    return (struct spe_packet){
        .value = size ? bits_of(load_u64(payload), 8U * size - 1, 0) : 0,
        .type = type,
        .index = header & (type == SPE_ADDRESS || type == SPE_COUNTER ? WIDE_INDEX_BITS : INDEX_BITS),
        .size = (uint8_t)(1 + size)};
}

// A first byte from 20 to 3F extends the header that follows it. With 00 there it once asked for alignment,
// which the padding after it gives anyway.
static inline struct spe_packet spe_packet_at(const uint8_t *bytes) {
    bool is_extended = (bytes[0] & 0xe0) == 0x20;
    struct spe_packet packet = spe_short_packet(bytes[is_extended], bytes + 1 + is_extended);
    if (is_extended) {
        packet.size++;
        packet.index |= (uint8_t)((bytes[0] & 3) << 3);
        if (bytes[0] > 0x23 ||
            (packet.type != SPE_ADDRESS && packet.type != SPE_COUNTER && packet.type != SPE_PADDING))
            packet.type = SPE_UNKNOWN;
    }
    return packet;
}
