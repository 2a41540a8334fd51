// Snapshots (perf record -S) copy the end of a ring that overwrites itself, so one may repeat the last.
//
// The CoreSight drivers count ring offsets up for ever, which shows any overlap. The SPE driver starts again
// at 0 on each lap, so there only equal bytes can tell an overlap from a whole number of laps.
#include "decoder/base/cancellation.h"
#include "decoder/recording/perf_rings.h"

// A ring is a power of two of pages.
#define SMALLEST_RING (4 * KIB)
#define LARGEST_RING ((uint64_t)1 << 40)
enum { COMPARED_BYTES = 4096, MAX_AUX_RECORDS_AHEAD = 1024 };

static bool read_before(const struct payload *payload, uint64_t position, uint8_t *bytes, size_t size) {
    if (position < size || position > payload->bytes.size)
        return false;
    return file_read(payload->bytes.file, payload->bytes.offset + position - size, bytes, size);
}

// Where the next snapshot repeats this one's end, the padding starts at the first byte in which they differ.
uint64_t snapshot_end(const struct ring *ring, size_t index) {
    const struct payload *payload = &ring->payloads[index];
    uint64_t end = ring_payload_end(ring, index);
    uint8_t own[MAX_PADDING], next[MAX_PADDING];
    if (index + 1 == ring->count ||
        !read_before(payload + 1, end - payload[1].ring_offset, next, MAX_PADDING))
        return end;
    if (!read_before(payload, end - payload->ring_offset, own, MAX_PADDING))
        return end;
    size_t same = 0;
    while (same < MAX_PADDING && own[same] == next[same])
        same++;
    return end - MAX_PADDING + same;
}

// Whether the first `overlap` bytes of `next` are the last of `previous`, apart from its padding.
static bool repeats(const struct payload *previous, const struct payload *next, uint64_t overlap) {
    uint64_t common = MIN(overlap, previous->bytes.size);
    if (common <= MAX_PADDING)
        return false;
    uint8_t before[COMPARED_BYTES], after[COMPARED_BYTES];
    size_t size = MIN(common - MAX_PADDING, sizeof before);
    if (!read_before(next, overlap - MAX_PADDING, after, size))
        return false;
    if (!read_before(previous, previous->bytes.size - MAX_PADDING, before, size))
        return false;
    return memcmp(before, after, size) == 0;
}

// `distance` is from the start of `next` to the end of `previous`, give or take whole laps. The file does not
// give the ring's size, so each is tried.
static uint64_t overlap_of(const struct payload *previous, const struct payload *next, uint64_t distance) {
    for (uint64_t lap = LARGEST_RING; lap >= MAX(next->bytes.size, SMALLEST_RING); lap /= 2) {
        uint64_t overlap = (distance - 1 - MAX_PADDING) % lap + 1 + MAX_PADDING;
        if (repeats(previous, next, overlap))
            return overlap;
    }
    return 0;
}

bool snapshots_unwrap(struct ring *ring) {
    // Leaves room for a later snapshot to reach back before the first, and does not move it within a lap.
    ring->payloads[0].ring_offset += LARGEST_RING;
    ring->taken = LARGEST_RING;
    for (size_t index = 1; index < ring->count && keep_going(); index++) {
        const struct payload *previous = &ring->payloads[index - 1];
        struct payload *next = &ring->payloads[index];
        uint64_t distance = previous->recorded_offset + previous->bytes.size - next->recorded_offset;
        uint64_t end = previous->ring_offset + previous->bytes.size;
        uint64_t overlap = overlap_of(previous, next, distance);
        if (!overlap && distance <= MAX_PADDING)
            overlap = distance;
        bool follows_on = overlap || distance == 0;
        next->ring_offset = follows_on ? end - overlap : end + SMALLEST_RING;
        // What lies before the previous snapshot's start was read with an earlier one.
        if (next->ring_offset < previous->ring_offset) {
            uint64_t skipped = MIN(previous->ring_offset - next->ring_offset, next->bytes.size);
            next->bytes.offset += skipped;
            next->bytes.size -= skipped;
            next->recorded_offset += skipped;
            next->ring_offset = previous->ring_offset;
        }
    }
    return !failed();
}

// No AUX record ends beyond the ring, and once it has wrapped some end in its upper half.
static uint64_t lap_size(const struct ring *ring) {
    uint64_t lap = SMALLEST_RING;
    FOR_EACH (aux, &ring->aux_records)
        while (lap < aux->ring_offset)
            lap *= 2;
    return lap;
}

// The AUX record that ends where the snapshot does: the last before it in the file or, since stopping the
// trace writes one more, soon after. NULL if there is none.
static const struct aux_record *last_of_snapshot(const struct ring *ring, const struct payload *payload,
                                                 uint64_t lap) {
    const struct aux_record *records = ring->aux_records.items;
    size_t count = ring->aux_records.count;
    size_t after = PARTITION_POINT(i, 0, count, records[i].payloads_before <= payload->order);
    uint64_t end = payload->recorded_offset + payload->bytes.size;
    for (size_t index = after ? after - 1 : 0; index < MIN(count, after + MAX_AUX_RECORDS_AHEAD); index++)
        if ((end - records[index].ring_offset) % lap <= MAX_PADDING)
            return &records[index];
    return NULL;
}

// Walks back from the snapshot's end as far as its start, and moves the records that it meets to their
// place. Those before `first` belong to earlier snapshots.
static void place_snapshot(const struct payload *payload, const struct aux_record *first,
                           const struct aux_record *last, uint64_t lap, struct aux_record *placed) {
    uint64_t padding = (payload->recorded_offset + payload->bytes.size - last->ring_offset) % lap;
    uint64_t end = payload->ring_offset + payload->bytes.size - padding;
    for (size_t index = (size_t)(last - first);; index--) {
        placed[index] = first[index];
        placed[index].size = MIN(first[index].size, end);
        placed[index].ring_offset = end - placed[index].size;
        placed[index].flags &= ~(uint64_t)AUX_OVERWRITE;
        if (index == 0)
            return;
        uint64_t step = (first[index].ring_offset - first[index - 1].ring_offset) % lap;
        end = MAX(end - MIN(step, end), payload->ring_offset);
    }
}

bool snapshots_place_aux_records(struct ring *ring) {
    uint64_t lap = lap_size(ring);
    struct aux_record *placed = allocate(ring->aux_records.count + 1, sizeof *placed);
    if (!placed)
        return false;
    size_t done = 0;
    for (size_t index = 0; index < ring->count; index++) {
        const struct aux_record *last = last_of_snapshot(ring, &ring->payloads[index], lap);
        if (!last || last < ring->aux_records.items + done)
            continue;
        place_snapshot(&ring->payloads[index], ring->aux_records.items + done, last, lap, placed + done);
        done = (size_t)(last - ring->aux_records.items) + 1;
    }
    vector_free(&ring->aux_records);
    ring->aux_records.items = placed;
    ring->aux_records.count = ring->aux_records.capacity = done;
    return true;
}
