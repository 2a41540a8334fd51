#include "decoder/coresight/port.h"

#include "decoder/base/cancellation.h"
#include "decoder/coresight/frames.h"

#define FULL_SYNC 0x7fffffffu
#define HALF_SYNC 0x7fffu

// The frame that is being put together.
struct port {
    uint32_t recent; // the last four bytes, newest on top
    bool is_synced;
    size_t filled;
    uint8_t frame[FRAME_SIZE];
};

static bool take_byte(struct port *port, uint8_t byte, byte_vector *frames) {
    port->recent = port->recent >> 8 | (uint32_t)byte << 24;
    if (port->recent == FULL_SYNC) {
        port->is_synced = true;
        port->filled = 0;
    } else if (port->is_synced) {
        port->frame[port->filled++] = byte;
        if (port->filled % 2 == 0 && port->recent >> 16 == HALF_SYNC)
            port->filled -= 2;
    }
    if (port->filled < FRAME_SIZE)
        return true;
    port->filled = 0;
    return bytes_append(frames, port->frame, FRAME_SIZE);
}

static bool take_bytes(struct port *port, const byte_vector *input, byte_vector *frames) {
    frames->count = 0;
    FOR_EACH (byte, input)
        if (!take_byte(port, *byte, frames))
            return false;
    return true;
}

bool port_capture_to_frames(const struct file *capture, struct file *spool, struct extent *frames) {
    struct port port = {0};
    byte_vector input = {0}, output = {0};
    *frames = (struct extent){.file = spool, .offset = spool->size};
    for (uint64_t done = 0; done < capture->size && keep_going(); done += input.count) {
        input.count = 0;
        if (!file_read_onto(capture, done, MIN(capture->size - done, MIB), &input) ||
            !take_bytes(&port, &input, &output) || !file_append(spool, output.items, output.count))
            break;
    }
    vector_free(&input);
    vector_free(&output);
    frames->size = spool->size - frames->offset;
    return !failed();
}
