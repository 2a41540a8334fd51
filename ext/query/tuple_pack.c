// A block goes word by word through the tuples: a size, the first tuple's word, and for each tuple that many
// low bytes of its difference. Sorted neighbours differ little, so most words take no bytes at all.
#include "decoder/base/reader.h"
#include "ext/query/tuples.h"

size_t tuples_pack(const uint64_t *tuples, size_t width, size_t count, uint8_t *block) {
    uint8_t *at = block;
    for (const uint64_t *words = tuples; words < tuples + width; words++) {
        uint64_t base = words[0], differing = 0;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            differing |= words[i * width] ^ base;
        size_t size = differing ? 8 - (size_t)__builtin_clzll(differing) / 8 : 0;
        *at = (uint8_t)size;
        memcpy(at + 1, &base, sizeof base);
        at += PACK_HEADER_SIZE;
        if (size == 0)
            continue;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++, at += size)
            memcpy(at, &(uint64_t){words[i * width] ^ base}, sizeof base);
    }
    return (size_t)(at - block);
}

static void unpack_words(const uint8_t *at, size_t size, uint64_t base, size_t count, uint64_t *words,
                         size_t width) {
    if (size == 0) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            words[i * width] = base;
        return;
    }
    uint64_t mask = UINT64_MAX >> (64 - 8 * size);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        words[i * width] = base ^ (load_u64(at + i * size) & mask);
}

void tuples_unpack(const uint8_t *block, size_t width, size_t count, size_t first, size_t end,
                   uint64_t *tuples) {
    for (size_t word = 0; word < width; word++) {
        size_t size = block[0];
        const uint8_t *differences = block + PACK_HEADER_SIZE;
        unpack_words(differences + first * size, size, load_u64(block + 1), end - first, tuples + word,
                     width);
        block = differences + count * size;
    }
}
