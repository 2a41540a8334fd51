// CoreSight's 16-byte frames, which interleave the trace of several sources. OpenCSD's C API hands out only
// packets, while splitting, indexing and screening all need each source's plain bytes.
#pragma once

#include "decoder/base/reader.h"
#include "decoder/recording/recording.h"

enum { TRIGGER_ID = 0x7d, NO_TRACE_ID = 0xff };

// What a run of frames holds. Its first bytes may still belong to the ID in force before it.
struct frame_summary {
    uint8_t ids[MAX_TRACE_ID]; // in order of appearance
    uint8_t id_count;
    uint8_t last_id; // NO_TRACE_ID if the run never changes it
    bool has_leading_data;
    uint16_t barriers, triggers;
};

void frames_summarise(const uint8_t *frames, size_t size, struct frame_summary *summary);

// The kernel writes this frame after lost data. It resets the current ID and every decoder.
static inline bool frame_is_barrier(const uint8_t *frame) {
    return load_u64(frame) == 0x7fffffff7fffffff && load_u64(frame + 8) == 0x7fffffff7fffffff;
}

// A byte of some source.
struct framed_byte {
    uint8_t id, value;
};

// Returns how many bytes the frame holds. A barrier holds none.
size_t frame_unpack_all(const uint8_t *frame, uint8_t *current_id, struct framed_byte output[FRAME_SIZE]);
// Writes the bytes of source `wanted` to `output`, which needs room for 16, and returns how many.
size_t frame_unpack_mixed(const uint8_t *frame, uint8_t *current_id, uint8_t wanted, uint8_t *output);

static inline bool frame_changes_id(const uint8_t *frame) {
    return (load_u64(frame) | load_u64(frame + 8)) & 0x0001000100010001;
}

// For a frame of 15 data bytes: the last byte holds the low bit of each even one.
static inline void frame_unpack_plain(const uint8_t *frame, uint8_t *output) {
    const uint64_t spread = 0x0000200040008001, even_bits = 0x0001000100010001;
    uint64_t flags = frame[15];
    uint64_t halves[] = {load_u64(frame) | ((flags & 15) * spread & even_bits),
                         load_u64(frame + 8) | ((flags >> 4) * spread & even_bits)};
    memcpy(output, halves, sizeof halves);
}
