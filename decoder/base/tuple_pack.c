// A block goes word by word through the tuples: a size, the first tuple's word, and for each tuple that many
// low bytes of its difference. Sorted neighbours differ little, so most words take no bytes at all.
#include "decoder/base/reader.h"
#include "decoder/base/tuples.h"

enum { HEADER_SIZE = 1 + sizeof(uint64_t) };

size_t tuples_packed_bound(size_t width, size_t count) {
    return width * (HEADER_SIZE + count * sizeof(uint64_t)) + PACK_SLACK;
}

size_t tuples_pack(const uint64_t *tuples, size_t width, size_t count, uint8_t *block) {
    uint8_t *at = block;
    for (const uint64_t *words = tuples; words < tuples + width; words++) {
        uint64_t base = words[0], differing = 0;
        for (size_t i = 0; i < count; i++)
            differing |= words[i * width] ^ base;
        size_t size = differing ? 8 - (size_t)__builtin_clzll(differing) / 8 : 0;
        *at = (uint8_t)size;
        memcpy(at + 1, &base, sizeof base);
        at += HEADER_SIZE;
        for (size_t i = 0; size && i < count; i++, at += size)
            memcpy(at, &(uint64_t){words[i * width] ^ base}, sizeof base);
    }
    return (size_t)(at - block);
}

void tuples_unpack(const uint8_t *block, size_t width, size_t count, size_t first, size_t end,
                   uint64_t *tuples) {
    for (uint64_t *words = tuples; words < tuples + width; words++) {
        size_t size = *block;
        uint64_t base = load_u64(block + 1), mask = size ? UINT64_MAX >> (64 - 8 * size) : 0;
        const uint8_t *at = block + HEADER_SIZE + first * size;
        for (size_t i = 0; i < end - first; i++, at += size)
            words[i * width] = base ^ (load_u64(at) & mask);
        block += HEADER_SIZE + count * size;
    }
}
