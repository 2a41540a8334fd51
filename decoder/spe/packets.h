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

struct spe_packet {
    uint64_t value;
    uint8_t type, index, size;
};

static inline uint8_t spe_payload_size(uint8_t header) {
    return (uint8_t)(header < 0x40 ? 0 : 1 << (header >> 4 & 3));
}

__attribute__((always_inline)) static inline enum spe_packet_type spe_type_of(uint8_t header) {
    return header == 0x00            ? SPE_PADDING
           : header == 0x01          ? SPE_END
           : header == 0x71          ? SPE_TIMESTAMP
           : (header & 0xf8) == 0xb0 ? SPE_ADDRESS
           : (header & 0xf8) == 0x98 ? SPE_COUNTER
           : (header & 0xcf) == 0x42 ? SPE_EVENTS
           : (header & 0xcf) == 0x43 ? SPE_SOURCE
           : (header & 0xfc) == 0x48 ? SPE_OPERATION
           : (header & 0xfc) == 0x64 ? SPE_CONTEXT
                                     : SPE_UNKNOWN;
}

__attribute__((always_inline)) static inline struct spe_packet spe_short_packet(uint8_t header,
                                                                                const uint8_t *payload) {
    uint8_t size = spe_payload_size(header), type = (uint8_t)spe_type_of(header);
    return (struct spe_packet){.value = size ? bits_of(load_u64(payload), 8U * size - 1, 0) : 0,
                               .type = type,
                               .index = header & (type == SPE_ADDRESS || type == SPE_COUNTER ? 7 : 3),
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
