// What all kinds of trace have in common: a recording holds streams, a stream is a row of pieces that decode
// independently, and a decoded piece is a batch of rows.
#pragma once

#include "decoder/base/recycler.h"
#include "decoder/base/worker_pool.h"
#include "decoder/resolve/resolver.h"
#include "decoder/stack/call_stack.h"
#include "decoder/stream/source_kind.h"

// The pieces of a trace have consecutive slot numbers. An id is the slot, then a position within the piece.
enum { SLOT_SHIFT = 32 };

// One CPU's or one thread's trace, or all the samples of a recording.
struct stream {
    struct input *input;
    const struct source *source;
    int32_t number, cpu, tid; // UNKNOWN_ID where rows differ or it is not known
    const char *buffer;
    uint64_t first_slot;
    size_t piece_count;
    void *detail;
};

// One recording of a trace, with all that is worked out from it.
struct input {
    struct recording *recording;
    struct processes processes;
    const struct options *options;
    struct recycler *recycler;
    struct worker_pool *workers;
    struct call_stacks *stacks;
    size_t number; // among the trace's inputs
    uint64_t first_slot, slot_count;
    VECTOR(struct stream) streams[SOURCE_COUNT];
    void *source_details[SOURCE_COUNT]; // each source's own
    // Filled in when first asked for, on the caller's thread.
    VECTOR(struct fact) facts;
    struct notes diagnosis;
    bool has_facts, has_diagnosis;
};

// Only one thread uses a batch at a time, so reading a row may update the batch's caches.
struct batch {
    const struct stream *stream;
    size_t piece, count, bytes;
    int64_t first_rowid;     // of a batch that is no piece of a stream
    const uint64_t *weights; // how often each row happened, for a source that keeps only counts; else NULL
    struct notes notes;
    byte_vector scratch; // for a value that is made when it is read
    void (*destroy)(struct batch *batch);
};

// What a row is, and which costly parts of it are needed.
enum wants {
    WANT_RECORDS = 0, // the source's main rows: branches, SPE records or samples
    WANT_RANGES,
    WANT_INSTRUCTIONS,
    WANT_PACKETS,
    WANT_FRAMES,
    WANT_BRANCH_STACKS,
    WANT_REGISTERS,
    WANT_COUNTERS,
    WANT_FIELDS,
    WANT_CALL_EVENTS,
    WANT_ROW_KIND = 0xff,
    WANT_TIME = 1 << 8,
    WANT_NOTES = 1 << 9,
    WANT_TO_KEEP = 1 << 10, // the batch will be cached, so it should be compact
    WANT_STACKS = 1 << 11,
    WANT_NET_CALLS = 1 << 12, // only how the piece as a whole changes the call stacks
};

struct piece_summary;

// A kind of trace: what it can do, and how.
struct source {
    enum source_kind kind;
    const char *name, *how_to_record;
    bool has_unordered_times; // by its nature, so that no query need ask
    bool (*is_in)(const struct recording *recording);
    // Adds mappings that only this source knows of, before the processes are built. Optional.
    bool (*read_mappings)(struct input *input);
    // Lists the input's streams, from headers alone.
    bool (*plan)(struct input *input);
    // Runs on the query's own thread before pieces are decoded. Optional.
    bool (*prepare)(struct input *input);
    void (*release)(struct input *input);
    // True only for a piece already known to hold no rows. Optional.
    bool (*is_known_empty)(const struct stream *stream, size_t piece);
    // Whether time never falls from one row to the next, taking NULL as the least. Check failed().
    bool (*is_in_time_order)(const struct stream *stream);
    // Bounds on the piece's times, with NULL as MOMENT_FIRST. In time order, they never fall either.
    bool (*time_span)(const struct stream *stream, size_t piece, struct window *span);
    struct batch *(*decode)(const struct stream *stream, size_t piece, unsigned wants);
    bool (*summarise)(const struct stream *stream, size_t piece, struct piece_summary *summary);
    // Where a row of WANT_RECORDS ran. Optional.
    struct place (*place_of)(struct batch *batch, size_t row);
    // Adds what is doubtful about the input as a whole. Optional.
    bool (*check)(struct input *input, struct notes *notes);
};

static inline int64_t batch_id(const struct batch *batch, uint32_t position) {
    return (int64_t)((batch->stream->first_slot + batch->piece) << SLOT_SHIFT | position);
}

// `size` is that of the struct that starts with the batch.
void *batch_new(size_t size, const struct stream *stream, size_t piece, void (*destroy)(struct batch *batch));
void batch_free(struct batch *batch);
// Returns the batch, or frees it after a failure.
struct batch *batch_finish(struct batch *batch);

// The last stream of that kind that starts at or before `slot`; NULL if there is none.
const struct stream *input_stream_with_slot(const struct input *input, enum source_kind kind, uint64_t slot);
