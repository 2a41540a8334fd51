// What software sources send: STM and ITM messages, from one source's bytes in any portions.
#pragma once

#include "decoder/recording/recording.h"

enum message_kind {
    MESSAGE_DATA,
    MESSAGE_FLAG,
    MESSAGE_HARDWARE,
    MESSAGE_LOCAL_TIMESTAMP,
    MESSAGE_GLOBAL_TIMESTAMP,
    MESSAGE_FREQUENCY,
    MESSAGE_TRIGGER,
    MESSAGE_OVERFLOW,
    MESSAGE_GAP,
};

// One row of software_trace, as its protocol gives it.
struct message {
    enum message_kind kind;
    int32_t master, channel; // UNKNOWN_ID where it has none
    uint8_t size;            // of the value in bytes; 0 if it has none
    bool is_marked, has_timestamp;
    uint64_t value, timestamp;
};

typedef VECTOR(struct message) message_vector;

static inline struct message message_of_kind(enum message_kind kind) {
    return (struct message){.kind = kind, .master = UNKNOWN_ID, .channel = UNKNOWN_ID};
}

// One source's decoder. Its functions append to `messages`; check failed() after them.
struct message_decoder {
    const struct trace_unit *unit;
    message_vector *messages;
    void (*take)(struct message_decoder *decoder, const uint8_t *bytes, size_t size);
    // The next bytes do not continue the last.
    void (*lose_sync)(struct message_decoder *decoder);
    void (*free)(struct message_decoder *decoder);
};

// stm.c and itm.c. NULL on failure.
struct message_decoder *stm_decoder_new(const struct trace_unit *unit, message_vector *messages);
// An ITM need not send sync packets. Without them, its first byte is taken to start a packet.
struct message_decoder *itm_decoder_new(const struct trace_unit *unit, message_vector *messages,
                                        bool has_syncs);
bool itm_has_sync(const uint8_t *bytes, size_t size);
