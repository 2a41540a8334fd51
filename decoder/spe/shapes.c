#include "decoder/spe/shapes.h"

// Where the shape notes the packet's payload. NULL for a packet that it cannot hold.
static uint8_t *offset_for(struct spe_shape *shape, struct spe_packet packet) {
    switch (packet.type) {
    case SPE_ADDRESS: return packet.index < ADDRESS_COUNT ? &shape->addresses[packet.index] : NULL;
    case SPE_COUNTER:
        if (packet.index == ALTERNATE_ISSUE_INDEX)
            return &shape->counters[COUNTER_ALTERNATE_ISSUE];
        return packet.index <= COUNTER_TRANSLATION ? &shape->counters[packet.index] : NULL;
    case SPE_CONTEXT: return packet.index < COUNT_OF(shape->contexts) ? &shape->contexts[packet.index] : NULL;
    case SPE_TIMESTAMP: return &shape->timestamp;
    case SPE_EVENTS: return &shape->events;
    case SPE_SOURCE: return &shape->source;
    case SPE_OPERATION: return &shape->subclass;
    default: return NULL;
    }
}

static bool describe(struct spe_shape *shape, const uint8_t *bytes) {
    for (size_t at = 0; at < shape->size;) {
        struct spe_packet packet = spe_short_packet(bytes[at], bytes + at + 1);
        shape->mask[at] = UINT8_MAX;
        shape->headers[at] = bytes[at];
        at += packet.size;
        if (packet.type == SPE_PADDING || packet.type == SPE_END)
            continue;
        uint8_t *offset = offset_for(shape, packet);
        if (!offset)
            return false;
        unsigned payload_size = packet.size - 1U;
        *offset = (uint8_t)(at - payload_size);
        if (packet.type == SPE_EVENTS)
            shape->events_mask = payload_size == 8 ? UINT64_MAX : ((uint64_t)1 << 8 * payload_size) - 1;
        if (packet.type == SPE_SOURCE)
            shape->source_mask = payload_size == 1 ? UINT8_MAX : UINT16_MAX;
    }
    return true;
}

void spe_shapes_learn(struct spe_shapes *shapes, const uint8_t *bytes, size_t size,
                      const struct spe_record *record) {
    if (size > SHAPE_SIZE || !(record->present & HAS_OPERATION))
        return;
    if (shapes->key_offset && shapes->counts[spe_shape_key(shapes, bytes)] == SHAPES_PER_KEY)
        return;
    struct spe_shape shape = {
        .present = record->present, .size = (uint8_t)size, .operation_class = record->operation_class};
    if (!describe(&shape, bytes))
        return;
    if (!shapes->key_offset)
        shapes->key_offset = shape.subclass - 1;
    unsigned key = spe_shape_key(shapes, bytes);
    if (shapes->counts[key] < SHAPES_PER_KEY)
        shapes->by_key[key][shapes->counts[key]++] = shape;
}
