// A bounds-checked little-endian reader, for headers and records; the trace decoders check their own bounds.
// Reading past the end yields zeros and sets `overrun`, so a parser checks once, after its last field.
#pragma once

#include "decoder/base/arena.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "armtrace needs a little-endian host");

// The bytes that are still to be read.
struct reader {
    const uint8_t *at;
    size_t left;
    bool overrun;
};

static inline struct reader reader_of(const void *bytes, size_t size) {
    return (struct reader){.at = bytes, .left = size};
}

static inline uint64_t load_u64(const void *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint32_t load_u32(const void *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint64_t bits_of(uint64_t value, unsigned high, unsigned low) {
    return (value >> low) & (UINT64_MAX >> (63 - high + low));
}

static inline int64_t sign_extend(uint64_t value, unsigned bits) {
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

// NULL when fewer than `size` bytes are left.
static inline const uint8_t *read_bytes(struct reader *reader, uint64_t size) {
    if (size > reader->left) {
        reader->left = 0;
        reader->overrun = true;
        return NULL;
    }
    const uint8_t *bytes = reader->at;
    if (size)
        reader->at += size;
    reader->left -= size;
    return bytes;
}

static inline const uint8_t *read_array(struct reader *reader, uint64_t count, size_t item_size) {
    return read_bytes(reader, count > reader->left ? UINT64_MAX : count * item_size);
}

static inline uint64_t read_integer(struct reader *reader, size_t size) {
    uint64_t value = 0;
    const uint8_t *bytes = read_bytes(reader, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint16_t read_u16(struct reader *reader) {
    return (uint16_t)read_integer(reader, 2);
}

static inline uint32_t read_u32(struct reader *reader) {
    return (uint32_t)read_integer(reader, 4);
}

static inline int32_t read_i32(struct reader *reader) {
    return (int32_t)read_integer(reader, 4);
}

static inline uint64_t read_u64(struct reader *reader) {
    return read_integer(reader, 8);
}

static inline struct reader read_section(struct reader *reader, uint64_t size) {
    const uint8_t *bytes = read_bytes(reader, size);
    return bytes ? reader_of(bytes, size) : (struct reader){.overrun = true};
}

// A NUL-terminated string in place, or "" after an overrun.
static inline const char *read_c_string(struct reader *reader) {
    size_t length = reader->left ? strnlen((const char *)reader->at, reader->left) : 0;
    const uint8_t *bytes = read_bytes(reader, length + 1);
    return bytes ? (const char *)bytes : "";
}

// The text in the rest of `field`, which need not end in a NUL.
static inline char *copy_text_field(struct reader field, struct arena *arena) {
    return arena_text(arena, (const char *)field.at, field.left);
}
