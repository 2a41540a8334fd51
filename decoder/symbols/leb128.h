// Numbers of seven bits a byte, as DWARF, Go and protobuf write them.
#pragma once

#include "decoder/base/reader.h"

static inline uint8_t read_u8(struct reader *reader) {
    return (uint8_t)read_integer(reader, 1);
}

static inline uint64_t read_uleb128(struct reader *reader) {
    enum { MORE_FOLLOW = 0x80 };
    uint64_t value = 0;
    for (unsigned shift = 0, byte = MORE_FOLLOW; byte & MORE_FOLLOW; shift += 7) {
        byte = read_u8(reader);
        value |= shift < 64 ? (uint64_t)(byte % MORE_FOLLOW) << shift : 0;
    }
    return value;
}

// What follows the first `offset` bytes; overrun if there are fewer.
static inline struct reader reader_from(struct reader whole, uint64_t offset) {
    read_bytes(&whole, offset);
    return whole;
}
