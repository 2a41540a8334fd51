// How an input's ETM trace divides. A lane is the fragments that one sink or ring produced, in order, cut
// into chunks of a fixed size. A stream is one source's view of a lane, with a piece per chunk. Which sources
// a chunk holds is the index, and is found out when first needed.
#pragma once

#include "decoder/coresight/frames.h"
#include "decoder/etm/registers.h"
#include "decoder/stream/stream.h"

#define CHUNK_SIZE (64 * KIB)

typedef VECTOR(const struct mapped_file *) file_vector;

// Written once, then read without locks.
struct chunk_index {
    struct frame_summary frames;
    uint8_t first_id; // in force at its start, once `is_resolved`
};

// A part of a fragment, of at most CHUNK_SIZE bytes.
struct chunk {
    const struct fragment *fragment;
    uint64_t start; // within the fragment
    atomic_bool is_summarised, is_resolved;
    struct chunk_index index;
};

// The chunks of one sink or ring.
struct lane {
    VECTOR(struct chunk) chunks;
    bool is_raw;
    struct etm_layout *layout;
    VECTOR(const struct trace_unit *) units; // that can write into it
};

// A time that is worked out when first needed.
struct known_time {
    _Atomic int64_t time;
    atomic_bool is_known;
};

// See clock.h.
struct piece_times {
    struct known_time probed, start;
};

// A stream's `detail`.
struct etm_stream {
    struct lane *lane;
    // NULL for a thread's stream. Where a thread's chunks mix sources, each has `pieces_per_chunk` pieces.
    const struct trace_unit *unit;
    size_t pieces_per_chunk;
    struct once times_allocated;
    struct piece_times *times; // by piece
};

// A thread left a CPU or came back to one.
struct absence {
    int64_t moment;
    uint64_t total; // of its time off the CPU until then
    int32_t tid;
    bool leaves;
};

// An input's lanes, and what has been found out about its trace as a whole.
struct etm_layout {
    struct input *input;
    VECTOR(struct lane *) lanes;
    pthread_mutex_t lock; // for writing chunk indexes
    struct once clock_checked, ids_polled, surveyed, absences_listed;
    bool has_clock, has_foreign_ids;
    file_vector contradicted;        // see trust.h
    VECTOR(struct absence) absences; // by thread, then moment
    struct disassembly *disassembly;
    struct stack_index *stack_index; // set on the caller's thread, before a scan that needs it
};

// NULL for an input without ETM trace.
static inline struct etm_layout *etm_layout_of(const struct input *input) {
    return input->source_details[SOURCE_ETM];
}

// A chunk, and the source in it.
struct piece {
    const struct stream *stream;
    struct lane *lane;
    struct chunk *chunk;
    const struct trace_unit *unit; // NULL when the chunk holds nothing for this piece
    int32_t cpu;
};

static inline size_t chunk_size(const struct chunk *chunk) {
    return MIN(chunk->fragment->bytes.size - chunk->start, CHUNK_SIZE);
}

static inline bool chunk_ends_fragment(const struct chunk *chunk) {
    return chunk->start + CHUNK_SIZE >= chunk->fragment->bytes.size;
}

// layout.c
bool etm_plan(struct input *input);
void etm_release(struct input *input);

// index.c
// Makes the chunk's whole index available. `frames` are its bytes, or NULL to have them read.
bool chunk_resolve(struct lane *lane, struct chunk *chunk, const uint8_t *frames);
// The IDs in a resolved chunk, in order of appearance. Returns how many.
size_t chunk_ids(const struct chunk *chunk, uint8_t ids[MAX_TRACE_ID + 1]);
bool chunk_holds(const struct chunk *chunk, uint8_t id);
const struct trace_unit *lane_unit(const struct lane *lane, const struct chunk *chunk, uint8_t id,
                                   int32_t *cpu);
struct chunk *piece_chunk(const struct stream *stream, size_t number);
bool piece_find(const struct stream *stream, size_t number, struct piece *piece);
bool piece_is_known_empty(const struct stream *stream, size_t number);
