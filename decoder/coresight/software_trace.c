#include "decoder/coresight/software_trace.h"

#include "decoder/base/cancellation.h"
#include "decoder/coresight/frames.h"

#define BYTES_AT_A_TIME (64 * KIB)

static const struct fragment *buffer_of(const struct software_reader *reader) {
    FOR_EACH (fragment, &reader->recording->fragments)
        if (fragment->buffer == reader->unit->sink)
            return fragment;
    return NULL;
}

static void pass_on(struct software_reader *reader) {
    reader->decoder->take(reader->decoder, reader->bytes.items, reader->bytes.count);
    reader->bytes.count = 0;
}

static void take_frames(struct software_reader *reader) {
    const byte_vector *frames = &reader->frames;
    byte_vector *bytes = &reader->bytes;
    for (size_t at = 0; at + FRAME_SIZE <= frames->count; at += FRAME_SIZE) {
        if (frame_is_barrier(frames->items + at)) {
            pass_on(reader);
            reader->decoder->lose_sync(reader->decoder);
            reader->current_id = 0;
            continue;
        }
        bytes->count += frame_unpack_mixed(frames->items + at, &reader->current_id, reader->unit->trace_id,
                                           bytes->items + bytes->count);
    }
    pass_on(reader);
}

// A buffer of frames may have wrapped, so there only a sync packet shows where packets start.
static struct message_decoder *new_decoder(struct software_reader *reader, const struct fragment *buffer) {
    if (reader->unit->protocol == PROTOCOL_STM)
        return stm_decoder_new(reader->unit, &reader->messages);
    bool has_syncs = !buffer->raw || itm_has_sync(reader->frames.items, reader->frames.count);
    return itm_decoder_new(reader->unit, &reader->messages, has_syncs);
}

bool software_reader_next(struct software_reader *reader) {
    const struct fragment *buffer = buffer_of(reader);
    if (!buffer || reader->done == buffer->bytes.size || !keep_going())
        return false;
    size_t size = MIN(buffer->bytes.size - reader->done, BYTES_AT_A_TIME);
    reader->messages.count = 0;
    reader->frames.count = 0;
    if (!file_read_onto(buffer->bytes.file, buffer->bytes.offset + reader->done, size, &reader->frames) ||
        !vector_reserve(&reader->bytes, size + FRAME_SIZE))
        return false;
    reader->done += size;
    if (!reader->decoder)
        reader->decoder = new_decoder(reader, buffer);
    if (!reader->decoder)
        return false;
    if (buffer->raw)
        reader->decoder->take(reader->decoder, reader->frames.items, size);
    else
        take_frames(reader);
    return !failed();
}

void software_reader_free(struct software_reader *reader) {
    if (reader->decoder)
        reader->decoder->free(reader->decoder);
    vector_free(&reader->frames);
    vector_free(&reader->bytes);
    vector_free(&reader->messages);
    *reader = (struct software_reader){0};
}

static void note_losses(struct software_reader *reader, struct notes *notes) {
    struct note note = {.cpu = UNKNOWN_ID,
                        .offset = NO_OFFSET,
                        .amount = 1,
                        .subject = protocol_name(reader->unit->protocol)};
    FOR_EACH (message, &reader->messages) {
        note.kind = message->kind == MESSAGE_GAP ? NOTE_bad_packet : NOTE_lost_messages;
        if (message->kind == MESSAGE_GAP || message->kind == MESSAGE_OVERFLOW)
            notes_add(notes, note);
    }
}

bool software_trace_check(const struct recording *recording, struct notes *notes) {
    FOR_EACH (unit, &recording->units) {
        struct software_reader reader = {.recording = recording, .unit = unit};
        while (is_software_source(unit) && !failed() && software_reader_next(&reader))
            note_losses(&reader, notes);
        software_reader_free(&reader);
    }
    return !failed();
}
