// The inside of the SPE source: cutting a stream into pieces, parsing one, and timing its records.
#pragma once

#include "decoder/spe/spe.h"

#define SPE_PIECE_SIZE (256 * KIB)

// Holds the records from about `start` to about `end`, counted from the fragment's first byte.
struct spe_piece {
    const struct fragment *fragment;
    uint64_t start, end;
};

// The SPE source's own part of a stream.
struct spe_stream {
    VECTOR(struct spe_piece) pieces;
    const struct stream *stream;
    struct once spans_found;
    struct window *spans; // bounds on each piece's times
    bool in_time_order;
};

// boundaries.c: loads the piece's bytes, from a record's start to a record's end. `limit` asks for only
// about that many.
bool spe_load(struct spe_batch *batch, const struct spe_piece *piece, size_t limit);

// records.c: a batch of packets, or of records that have no times or threads yet. The first reads one of the
// stream's own pieces, and the second any other part of its recording.
struct spe_batch *spe_read_piece(const struct stream *stream, size_t piece, size_t limit, enum wants kind);
struct spe_batch *spe_read(const struct stream *stream, const struct spe_piece *piece, size_t limit,
                           enum wants kind);

// thread_spans.c
bool spe_set_thread_spans(struct spe_batch *batch);

// The record's timestamp, or 0.
static inline uint64_t spe_counter_of(const struct spe_record *record) {
    return record->present & HAS_TIMESTAMP ? record->timestamp : 0;
}

// The thread id that the host's kernel gave the hardware. Beside CONTEXTIDR_EL2, CONTEXTIDR_EL1 is a guest's.
static inline int32_t spe_context_of(const struct spe_record *record) {
    if (!(record->present & (HAS_CONTEXT | HAS_CONTEXT_EL2)))
        return UNKNOWN_ID;
    return (int32_t)(record->contexts[(record->present & HAS_CONTEXT_EL2) != 0] & INT32_MAX);
}

// times.c
void spe_set_times(struct spe_batch *batch);
bool spe_is_in_time_order(const struct stream *stream);
bool spe_time_span(const struct stream *stream, size_t piece, struct window *span);
