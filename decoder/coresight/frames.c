#include "decoder/coresight/frames.h"

size_t frame_unpack_mixed(const uint8_t *frame, uint8_t *current_id, uint8_t wanted, uint8_t *output) {
    size_t count = 0;
    uint8_t id = *current_id;
    for (size_t at = 0; at < FRAME_SIZE; at += 2) {
        unsigned flag = frame[15] >> at / 2 & 1;
        uint8_t owner_of_odd_byte = id;
        if (frame[at] & 1) {
            id = frame[at] >> 1;
            owner_of_odd_byte = flag ? owner_of_odd_byte : id;
        } else {
            output[count] = (uint8_t)(frame[at] | flag);
            count += id == wanted;
        }
        output[count] = frame[at + 1];
        count += at < 14 && owner_of_odd_byte == wanted;
    }
    *current_id = id;
    return count;
}

size_t frame_unpack_all(const uint8_t *frame, uint8_t *current_id, struct framed_byte output[FRAME_SIZE]) {
    size_t count = 0;
    if (frame_is_barrier(frame)) {
        *current_id = 0;
        return 0;
    }
    for (size_t at = 0; at < FRAME_SIZE; at += 2) {
        unsigned flag = frame[FRAME_SIZE - 1] >> at / 2 & 1;
        uint8_t id_before = *current_id;
        if (frame[at] & 1)
            *current_id = frame[at] >> 1;
        else
            output[count++] = (struct framed_byte){.id = id_before, .value = (uint8_t)(frame[at] | flag)};
        if (at + 2 < FRAME_SIZE)
            output[count++] =
                (struct framed_byte){.id = flag ? id_before : *current_id, .value = frame[at + 1]};
    }
    return count;
}

static void note_id(struct frame_summary *summary, uint8_t id) {
    summary->last_id = id;
    if (id == TRIGGER_ID)
        summary->triggers++;
    if (id > 0 && id <= MAX_TRACE_ID && !memchr(summary->ids, id, summary->id_count))
        summary->ids[summary->id_count++] = id;
}

void frames_summarise(const uint8_t *frames, size_t size, struct frame_summary *summary) {
    *summary = (struct frame_summary){.last_id = NO_TRACE_ID};
    summary->has_leading_data =
        size >= FRAME_SIZE && !frame_is_barrier(frames) && (!(frames[0] & 1) || frames[15] & 1);
    for (const uint8_t *frame = frames; frame + FRAME_SIZE <= frames + size; frame += FRAME_SIZE) {
        if (!frame_changes_id(frame))
            continue;
        if (frame_is_barrier(frame)) {
            summary->barriers++;
            summary->last_id = 0;
            continue;
        }
        for (size_t at = 0; at < FRAME_SIZE; at += 2)
            if (frame[at] & 1 && frame[at] >> 1 != summary->last_id)
                note_id(summary, frame[at] >> 1);
    }
}
