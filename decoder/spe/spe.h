// Arm's Statistical Profiling Extension: one record per sampled operation.
#pragma once

#include "decoder/base/cell.h"
#include "decoder/recording/cores.h"
#include "decoder/spe/packets.h"
#include "decoder/spe/survey.h"
#include "decoder/types/data_field.h"

extern const struct source spe_source;

enum { SPE_CACHE_LINE_SIZE = 64 };

enum spe_address {
    ADDRESS_PC,
    ADDRESS_TARGET,
    ADDRESS_DATA,
    ADDRESS_PHYSICAL,
    ADDRESS_PREVIOUS_TARGET,
    ADDRESS_COUNT
};
enum spe_counter {
    COUNTER_TOTAL,
    COUNTER_ISSUE,
    COUNTER_TRANSLATION,
    COUNTER_ALTERNATE_ISSUE,
    COUNTER_COUNT
};

enum { ALTERNATE_ISSUE_INDEX = 4 }; // in its packet

// Bits of `present`. Addresses, counters and contexts take one each, by index.
enum {
    HAS_ADDRESS = 1 << 0,
    HAS_COUNTER = HAS_ADDRESS << ADDRESS_COUNT,
    HAS_CONTEXT = HAS_COUNTER << COUNTER_COUNT,
    HAS_CONTEXT_EL2 = HAS_CONTEXT << 1,
    HAS_TIMESTAMP = HAS_CONTEXT << 2,
    HAS_EVENTS = HAS_TIMESTAMP << 1,
    HAS_SOURCE = HAS_EVENTS << 1,
    HAS_OPERATION = HAS_SOURCE << 1,
    HAS_EXTRAS = HAS_OPERATION << 1,
    HAS_TIME = HAS_EXTRAS << 1,
};

// Fields that `present` does not list are not initialised.
struct spe_record {
    uint64_t addresses[ADDRESS_COUNT]; // as sent, with their top bytes
    uint64_t timestamp, events;
    int64_t time; // WANT_TIME
    uint32_t contexts[2];
    uint16_t counters[COUNTER_COUNT];
    uint32_t present, thread_span;
    uint16_t source;
    uint8_t operation_class, subclass;
};

// An implementation-defined address or counter.
struct spe_extra {
    uint32_t record;
    struct spe_packet packet;
};

// Consecutive records of one thread, among which no mapping came or went. It goes by their own timestamps, so
// that threads and mappings do not depend on whether a query reads times.
struct spe_thread_span {
    struct who who;
    struct window window; // of the first record
    const struct mapping *recent_code;
};

// The records or packets of one piece.
struct spe_batch {
    struct batch batch;
    const struct fragment *fragment;
    const struct spe_survey *survey;
    const struct core_model *core; // NULL if it is not known
    uint64_t unreported_events;    // the event bits that this core never sets
    uint64_t period;               // 0 if it is not known
    byte_vector bytes;
    uint64_t file_offset; // of `bytes`
    VECTOR(struct spe_record) records;
    VECTOR(struct spe_extra) extras;
    VECTOR(struct spe_thread_span) thread_spans;
    VECTOR(uint32_t) packet_offsets; // WANT_PACKETS; one more marks the end
    struct mapping_cache mappings;
    struct data_field_cache *data_fields;
};

// Copying bit 55 upward restores user and kernel addresses alike, and drops the tag.
static inline uint64_t spe_virtual_address(uint64_t payload) {
    return (uint64_t)sign_extend(payload, 56);
}

// The exception level, or UNKNOWN_ID.
static inline int32_t spe_level_of(const struct spe_record *record) {
    return record->present & HAS_ADDRESS ? (int32_t)bits_of(record->addresses[ADDRESS_PC], 62, 61)
                                         : UNKNOWN_ID;
}

static inline struct spe_thread_span *spe_thread_span(const struct spe_batch *batch,
                                                      const struct spe_record *record) {
    return &batch->thread_spans.items[record->thread_span];
}

// data.c: what a load or store touches.
struct location spe_data_location(struct spe_batch *batch, const struct spe_record *record);
const struct data_field *spe_data_field(struct spe_batch *batch, const struct spe_record *record);
// The same for all accesses to one line of memory, whichever process makes them at whichever address.
struct cell spe_cache_line_id(struct spe_batch *batch, const struct spe_record *record);

// thread_spans.c
const struct mapping *spe_find_mapping(struct spe_batch *batch, struct spe_thread_span *thread_span,
                                       uint64_t address, bool is_code);

static inline struct place spe_place(struct spe_batch *batch, const struct spe_record *record,
                                     enum spe_address which) {
    if (!(record->present & (uint32_t)HAS_ADDRESS << which))
        return (struct place){0};
    struct spe_thread_span *thread_span = spe_thread_span(batch, record);
    uint64_t address = spe_virtual_address(record->addresses[which]);
    if (thread_span->recent_code && mapping_covers(thread_span->recent_code, address))
        return (struct place){thread_span->recent_code, address, true};
    return (struct place){spe_find_mapping(batch, thread_span, address, which == ADDRESS_PC), address, true};
}
