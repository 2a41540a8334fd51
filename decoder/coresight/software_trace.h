// Reads one STM or ITM source of a recording from start to end. Its protocols have no points at which all
// state is sent again, so it is not cut into pieces.
#pragma once

#include "decoder/coresight/messages.h"

// Where the reading is. It starts zeroed, but for the first two.
struct software_reader {
    const struct recording *recording;
    const struct trace_unit *unit;
    struct message_decoder *decoder;
    uint64_t done; // bytes of the buffer
    uint8_t current_id;
    byte_vector frames, bytes;
    message_vector messages;
};

// Replaces `messages` by the next ones, perhaps none. False at the end and on failure.
bool software_reader_next(struct software_reader *reader);
void software_reader_free(struct software_reader *reader);

// Adds what the recording's software sources lost.
bool software_trace_check(const struct recording *recording, struct notes *notes);
