// Reads a record in one go when it has the shape of an earlier one.
//
// A core lays out each kind of record the same way every time, but the kinds follow each other at random, so
// parsing packet by packet mispredicts a branch or two per record. A shape says where the headers and the
// padding are, which a few vector compares can check, and where each field then is.
#pragma once

#include "decoder/spe/spe.h"

enum { SHAPE_SIZE = 64, SHAPE_KEYS = 8, SHAPES_PER_KEY = 3 };

typedef uint64_t shape_words __attribute__((vector_size(16)));

// The layout of a record of up to SHAPE_SIZE bytes.
struct spe_shape {
    uint8_t mask[SHAPE_SIZE], headers[SHAPE_SIZE]; // the mask hides the payloads
    uint64_t events_mask;
    uint32_t present;
    uint16_t source_mask;
    uint8_t size, operation_class;
    // Where each payload starts; 0 for a packet that it lacks.
    uint8_t addresses[ADDRESS_COUNT], counters[COUNTER_COUNT], contexts[2], timestamp, events, source,
        subclass;
};

// The shapes met in one piece. A zeroed set is empty.
struct spe_shapes {
    struct spe_shape by_key[SHAPE_KEYS][SHAPES_PER_KEY];
    uint8_t counts[SHAPE_KEYS];
    uint8_t key_offset; // of the first shape's operation packet
};

// Remembers the shape of a record that was parsed packet by packet, if it is plain and there is room.
void spe_shapes_learn(struct spe_shapes *shapes, const uint8_t *bytes, size_t size,
                      const struct spe_record *record);

// The class of operation, and whether it is a store.
static inline unsigned spe_shape_key(const struct spe_shapes *shapes, const uint8_t *bytes) {
    return (unsigned)(bytes[shapes->key_offset] & INDEX_BITS) << 1 | (bytes[shapes->key_offset + 1] & 1U);
}

static inline shape_words shape_words_at(const uint8_t *bytes) {
    shape_words words;
    memcpy(&words, bytes, sizeof words);
    return words;
}

static inline bool spe_shape_fits(const struct spe_shape *shape, const uint8_t *bytes) {
    shape_words differences = {0};
#pragma GCC unroll 4
    for (size_t at = 0; at < SHAPE_SIZE; at += sizeof differences)
        differences |= (shape_words_at(bytes + at) & shape_words_at(shape->mask + at)) ^
                       shape_words_at(shape->headers + at);
    return (differences[0] | differences[1]) == 0;
}

// NULL if none fits. SHAPE_SIZE bytes must be readable.
static inline const struct spe_shape *spe_shapes_find(const struct spe_shapes *shapes, const uint8_t *bytes) {
    unsigned key = spe_shape_key(shapes, bytes);
    for (size_t i = 0; i < shapes->counts[key]; i++)
        if (spe_shape_fits(&shapes->by_key[key][i], bytes))
            return &shapes->by_key[key][i];
    return NULL;
}

// Fields that the record lacks get whatever lies at its start.
static inline void spe_shape_read(const struct spe_shape *restrict shape, const uint8_t *restrict bytes,
                                  struct spe_record *restrict record) {
#pragma GCC unroll 8
    for (size_t i = 0; i < ADDRESS_COUNT; i++)
        record->addresses[i] = load_u64(bytes + shape->addresses[i]);
#pragma GCC unroll 8
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        record->counters[i] = (uint16_t)load_u32(bytes + shape->counters[i]);
    record->contexts[0] = load_u32(bytes + shape->contexts[0]);
    record->contexts[1] = load_u32(bytes + shape->contexts[1]);
    record->timestamp = load_u64(bytes + shape->timestamp);
    record->events = load_u64(bytes + shape->events) & shape->events_mask;
    record->source = (uint16_t)(load_u32(bytes + shape->source) & shape->source_mask);
    record->operation_class = shape->operation_class;
    record->subclass = bytes[shape->subclass];
    record->present = shape->present;
}
