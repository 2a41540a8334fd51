// Sorts one kind's AUXTRACE payloads into the rings that they were copied from.
#include "decoder/recording/perf_rings.h"

static int64_t owner_of(int32_t cpu, int32_t tid) {
    return cpu >= 0 ? cpu : -1 - (int64_t)(uint32_t)tid;
}

static int compare_owners(const struct payload *a, const struct payload *b) {
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    return COMPARE(owner_of(a->cpu, a->tid), owner_of(b->cpu, b->tid));
}

static int compare_in_file_order(const void *left, const void *right) {
    const struct payload *a = left, *b = right;
    int by_owner = compare_owners(a, b);
    return by_owner ? by_owner : COMPARE(a->order, b->order);
}

static int compare_offsets(const void *left, const void *right) {
    const struct payload *a = left, *b = right;
    if (a->ring_offset != b->ring_offset)
        return COMPARE(a->ring_offset, b->ring_offset);
    return COMPARE(a->order, b->order);
}

static bool add_ring(struct cutter *cutter, struct payload *first) {
    int64_t start = cutter->perf->first_trace_start;
    struct ring ring = {.payloads = first, .last_moment = start == MOMENT_LAST ? MOMENT_FIRST : start};
    if (!vector_push(&cutter->rings, ring))
        return false;
    uint64_t owner = (uint64_t)owner_of(first->cpu, first->tid);
    return map_put_number(&cutter->ring_by_owner, owner, cutter->rings.count);
}

bool rings_find(struct cutter *cutter) {
    struct perf_reader *perf = cutter->perf;
    vector_sort(&perf->payloads, compare_in_file_order);
    FOR_EACH (payload, &perf->payloads) {
        if (payload->kind != cutter->kind)
            continue;
        perf->recording->per_thread |= payload->cpu < 0;
        bool is_new = !cutter->rings.count || compare_owners(payload, payload - 1) != 0;
        if (is_new && !add_ring(cutter, payload))
            return false;
        vector_last(&cutter->rings)->count++;
    }
    FOR_EACH (ring, &cutter->rings) {
        if (cutter->kind == TRACE_SPE && perf->snapshot_mode && !snapshots_unwrap(ring))
            return false;
        qsort(ring->payloads, ring->count, sizeof *ring->payloads, compare_offsets);
    }
    return true;
}

struct ring *ring_of(struct cutter *cutter, struct origin origin) {
    bool per_thread = cutter->perf->recording->per_thread;
    int64_t owner = owner_of(per_thread ? UNKNOWN_ID : origin.cpu, origin.tid);
    size_t number = map_number(&cutter->ring_by_owner, (uint64_t)owner);
    if (number)
        return &cutter->rings.items[number - 1];
    bool names_no_owner = (per_thread ? origin.tid : origin.cpu) == UNKNOWN_ID;
    return names_no_owner && cutter->rings.count == 1 ? cutter->rings.items : NULL;
}

// A payload's size counts padding that the next one's offset does not.
uint64_t ring_payload_end(const struct ring *ring, size_t index) {
    const struct payload *payload = &ring->payloads[index];
    uint64_t end = payload->ring_offset + payload->bytes.size;
    if (index + 1 == ring->count)
        return end;
    uint64_t next = payload[1].ring_offset;
    bool is_padded = next > payload->ring_offset && end - next <= MAX_PADDING;
    return is_padded ? next : end;
}

size_t ring_payload_at(const struct ring *ring, uint64_t ring_offset) {
    return PARTITION_POINT(i, 1, ring->count, ring->payloads[i].ring_offset <= ring_offset) - 1;
}

struct extent payload_part(const struct payload *payload, uint64_t start, uint64_t end) {
    return (struct extent){.file = payload->bytes.file,
                           .offset = payload->bytes.offset + (start - payload->ring_offset),
                           .size = end - start};
}
