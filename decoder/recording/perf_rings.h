// The state of cutting one kind of trace into fragments, and the parts of that job.
#pragma once

#include "decoder/recording/perf.h"

// perf pads each payload to a multiple of eight bytes.
enum { MAX_PADDING = 7 };

// A ring is one CPU's buffer or, in a per-thread recording, one thread's.
struct ring {
    struct payload *payloads; // by ring offset
    size_t count;
    VECTOR(struct aux_record) aux_records; // in file order
    uint64_t taken;                        // snapshots repeat what lies before this ring offset
    int64_t last_moment;                   // the trace that is still to be cut came after it
};

// The rings of one kind of trace.
struct cutter {
    struct perf_reader *perf;
    enum trace_kind kind;
    VECTOR(struct ring) rings;
    struct map ring_by_owner; // index plus one
};

// perf_rings.c
bool rings_find(struct cutter *cutter);
// The ring that an AUX record is about, or NULL.
struct ring *ring_of(struct cutter *cutter, struct origin origin);
// The ring offset after a payload's last byte of trace.
uint64_t ring_payload_end(const struct ring *ring, size_t index);
// The index of the last payload that starts at or before the offset, or 0.
size_t ring_payload_at(const struct ring *ring, uint64_t ring_offset);
// The payload's bytes between two ring offsets.
struct extent payload_part(const struct payload *payload, uint64_t start, uint64_t end);

// perf_snapshots.c
// Like ring_payload_end, where the next payload may overlap this one.
uint64_t snapshot_end(const struct ring *ring, size_t index);
// Gives SPE snapshots, which must be in file order, offsets that only grow.
bool snapshots_unwrap(struct ring *ring);
// Moves the AUX records to those offsets. The ones whose trace was overwritten end at a snapshot's start.
bool snapshots_place_aux_records(struct ring *ring);
