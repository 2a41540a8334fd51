// Cuts AUXTRACE payloads into fragments along the kernel's AUX records.
#include "decoder/recording/perf.h"

enum { MAX_PADDING = 7, SPE_TIMESTAMPS = 1 };

struct cut {
    uint64_t ring_offset;
    int64_t moment;
};

// A ring is one CPU's buffer or, in a per-thread recording, one thread's.
struct ring {
    const struct payload *payloads;
    size_t count;
    uint64_t taken; // snapshots repeat what lies before this ring offset
    int64_t last_moment;
    bool has_aux_records;
    VECTOR(struct cut) cuts;
};

struct cutter {
    struct perf_reader *perf;
    VECTOR(struct ring) rings;
    struct map ring_by_owner; // index plus one
    bool records_have_times;  // else only the AUX records say when SPE records were made
};

static int64_t owner_of(const struct payload *payload) {
    return payload->cpu >= 0 ? payload->cpu : -1 - (int64_t)(uint32_t)payload->tid;
}

static int compare_payloads(const void *left, const void *right) {
    const struct payload *a = left, *b = right;
    if (owner_of(a) != owner_of(b))
        return COMPARE(owner_of(a), owner_of(b));
    return a->ring_offset != b->ring_offset ? COMPARE(a->ring_offset, b->ring_offset)
                                            : COMPARE(a->bytes.offset, b->bytes.offset);
}

static bool find_rings(struct cutter *cutter) {
    struct perf_reader *perf = cutter->perf;
    vector_sort(&perf->payloads, compare_payloads);
    int64_t start = perf->first_trace_start == MOMENT_LAST ? MOMENT_FIRST : perf->first_trace_start;
    FOR_EACH (payload, &perf->payloads) {
        perf->recording->per_thread |= payload->cpu < 0;
        bool is_new = payload == perf->payloads.items || owner_of(payload) != owner_of(payload - 1);
        if (is_new &&
            !(vector_push(&cutter->rings, (struct ring){.payloads = payload, .last_moment = start}) &&
              map_put_number(&cutter->ring_by_owner, (uint64_t)owner_of(payload), cutter->rings.count)))
            return false;
        vector_last(&cutter->rings)->count++;
    }
    return true;
}

static struct ring *ring_of(struct cutter *cutter, struct origin origin) {
    bool per_thread = cutter->perf->recording->per_thread;
    struct payload like = {.cpu = per_thread ? UNKNOWN_ID : origin.cpu, .tid = origin.tid};
    size_t number = map_number(&cutter->ring_by_owner, (uint64_t)owner_of(&like));
    if (!number && cutter->rings.count == 1 && (per_thread ? origin.tid : origin.cpu) == UNKNOWN_ID)
        number = 1;
    return number ? &cutter->rings.items[number - 1] : NULL;
}

// A payload's size counts padding that the next one's offset does not.
static uint64_t end_of(const struct ring *ring, size_t index) {
    const struct payload *payload = &ring->payloads[index];
    uint64_t end = payload->ring_offset + payload->bytes.size;
    bool padded = index + 1 < ring->count && payload[1].ring_offset > payload->ring_offset &&
                  end - payload[1].ring_offset <= MAX_PADDING;
    return padded ? payload[1].ring_offset : end;
}

static size_t payload_at(const struct ring *ring, uint64_t ring_offset) {
    return PARTITION_POINT(i, 1, ring->count, ring->payloads[i].ring_offset <= ring_offset) - 1;
}

// The bytes that an AUX record announces and no payload holds.
static uint64_t bytes_lacking(const struct ring *ring, const struct aux_record *aux) {
    uint64_t start = aux->ring_offset, end = start + aux->size, held = 0;
    for (size_t index = payload_at(ring, start);
         index < ring->count && ring->payloads[index].ring_offset < end; index++) {
        uint64_t from = MAX(start, ring->payloads[index].ring_offset), to = MIN(end, end_of(ring, index));
        if (from < to) {
            held += to - from;
            start = to;
        }
    }
    return aux->size - held;
}

static bool add_fragment(struct cutter *cutter, struct fragment fragment, const struct payload *payload,
                         uint64_t start, uint64_t end) {
    struct recording *recording = cutter->perf->recording;
    fragment.bytes = (struct extent){payload->bytes.file,
                                     payload->bytes.offset + (start - payload->ring_offset), end - start};
    fragment.kind = recording_has_trace(recording, TRACE_ETM) ? TRACE_ETM : TRACE_SPE;
    fragment.order = (uint32_t)recording->fragments.count;
    if (payload->cpu >= 0)
        fragment.cpu = payload->cpu;
    else
        fragment.tid = payload->tid;
    return start == end || vector_push(&recording->fragments, fragment);
}

static bool note_aux(struct cutter *cutter, enum note_kind kind, const struct aux_record *aux,
                     uint64_t amount) {
    return notes_add(&cutter->perf->recording->notes,
                     (struct note){kind, aux->origin.cpu, aux->file_offset, amount, NULL});
}

static struct fragment describe(const struct ring *ring, const struct aux_record *aux) {
    bool raw = aux->flags & AUX_RAW;
    return (struct fragment){.cpu = aux->origin.cpu,
                             .tid = aux->origin.tid,
                             .since = MIN(ring->last_moment, aux->origin.moment),
                             .until = aux->origin.moment,
                             .raw = raw,
                             .wrapped = aux->flags & AUX_OVERWRITE,
                             .lost_before = !raw && aux->flags & AUX_TRUNCATED,
                             .lost_after = raw && aux->flags & (AUX_TRUNCATED | AUX_COLLISION)};
}

// Adds the parts of the AUX record's range that the file holds, and counts the bytes that it lacks.
static bool cut_etm(struct cutter *cutter, struct ring *ring, const struct aux_record *aux,
                    uint64_t *missing) {
    struct fragment whole = describe(ring, aux);
    uint64_t start = whole.wrapped ? aux->ring_offset - MIN(aux->size, aux->ring_offset) : aux->ring_offset;
    uint64_t end = whole.wrapped ? aux->ring_offset : start + aux->size;
    start = MAX(start, ring->taken);
    *missing = end > start ? end - start : 0;
    size_t index = payload_at(ring, start);
    for (; index < ring->count && start < end && ring->payloads[index].ring_offset < end; index++) {
        uint64_t from = MAX(start, ring->payloads[index].ring_offset), to = MIN(end, end_of(ring, index));
        if (from >= to)
            continue;
        struct fragment part = whole;
        part.lost_before |= from > start && !whole.wrapped;
        part.lost_after |= to < end;
        if (!part.raw && from > start) // keep to the frames, which end where the record does
            from = MIN(to, from + (end - from) % FRAME_SIZE);
        if (!add_fragment(cutter, part, &ring->payloads[index], from, to))
            return false;
        *missing -= to - from;
        ring->taken = start = to;
    }
    ring->last_moment = aux->origin.moment;
    return true;
}

static bool take_aux_record(struct cutter *cutter, const struct aux_record *aux) {
    struct ring *ring = ring_of(cutter, aux->origin);
    uint64_t missing = ring ? 0 : aux->size;
    bool overwrites = aux->flags & AUX_OVERWRITE;
    cutter->perf->snapshot_mode |= overwrites;
    if (ring)
        ring->has_aux_records = true;
    if (ring && cutter->perf->recording->aux_kind == AUX_ETM && !cut_etm(cutter, ring, aux, &missing))
        return false;
    if (ring && cutter->perf->recording->aux_kind == AUX_SPE && !overwrites)
        missing = bytes_lacking(ring, aux);
    struct cut end = {aux->ring_offset + (overwrites ? 0 : aux->size), aux->origin.moment};
    if (ring && (aux->flags & AUX_PARTIAL || !cutter->records_have_times) && !vector_push(&ring->cuts, end))
        return false;
    return (!missing || overwrites || note_aux(cutter, NOTE_aux_missing, aux, missing)) &&
           (!(aux->flags & AUX_TRUNCATED) || note_aux(cutter, NOTE_aux_truncated, aux, 1)) &&
           (!(aux->flags & AUX_COLLISION) || note_aux(cutter, NOTE_aux_collision, aux, 1));
}

static bool starts_with_sync(struct extent bytes) {
    static const uint8_t sync[12] = {[11] = 0x80};
    uint8_t head[sizeof sync];
    return bytes.size >= sizeof head && file_read(bytes.file, bytes.offset, head, sizeof head) &&
           memcmp(head, sync, sizeof sync) == 0;
}

static bool read_tail(const struct payload *payload, uint64_t end, uint8_t tail[MAX_PADDING]) {
    return end >= payload->ring_offset + MAX_PADDING && end - payload->ring_offset <= payload->bytes.size &&
           file_read(payload->bytes.file, payload->bytes.offset + (end - MAX_PADDING - payload->ring_offset),
                     tail, MAX_PADDING);
}

// Where the next snapshot repeats this one's end, the padding starts at the first byte in which they differ.
static uint64_t end_of_snapshot(const struct ring *ring, size_t index) {
    uint64_t end = end_of(ring, index);
    uint8_t own[MAX_PADDING], next[MAX_PADDING];
    if (index + 1 == ring->count || !read_tail(&ring->payloads[index + 1], end, next) ||
        !read_tail(&ring->payloads[index], end, own))
        return end;
    size_t same = 0;
    while (same < MAX_PADDING && own[same] == next[same])
        same++;
    return end - MAX_PADDING + same;
}

// SPE is cut only where it must be; ETM without AUX records has nothing to cut by.
static bool take_whole_payloads(struct cutter *cutter, struct ring *ring) {
    bool is_etm = cutter->perf->recording->aux_kind == AUX_ETM, snapshots = cutter->perf->snapshot_mode;
    const struct cut *cuts = ring->cuts.items;
    for (size_t index = 0, next = 0; index < ring->count; index++) {
        const struct payload *payload = &ring->payloads[index];
        uint64_t start = payload->ring_offset;
        uint64_t end = snapshots ? end_of_snapshot(ring, index) : end_of(ring, index);
        struct fragment fragment = {
            .cpu = UNKNOWN_ID, .tid = UNKNOWN_ID, .wrapped = snapshots && start > ring->taken};
        fragment.raw = is_etm && starts_with_sync(payload->bytes);
        for (start = snapshots ? MAX(start, ring->taken) : start; start < end; fragment.wrapped = false) {
            for (; next < ring->cuts.count && cuts[next].ring_offset <= start; next++)
                ring->last_moment = cuts[next].moment;
            bool has_cut = next < ring->cuts.count && cuts[next].ring_offset <= end;
            uint64_t stop = has_cut ? cuts[next].ring_offset : end;
            fragment.since = ring->last_moment;
            fragment.until = MAX(has_cut ? cuts[next].moment : payload->moment, fragment.since);
            if (!add_fragment(cutter, fragment, payload, start, stop))
                return false;
            start = stop;
        }
        ring->taken = MAX(ring->taken, end);
    }
    return !failed();
}

static int compare_fragments(const void *left, const void *right) {
    const struct fragment *a = left, *b = right;
    return a->until != b->until ? COMPARE(a->until, b->until) : COMPARE(a->order, b->order);
}

static bool cut_all(struct cutter *cutter) {
    struct recording *recording = cutter->perf->recording;
    FOR_EACH (aux, &cutter->perf->aux_records)
        if (!take_aux_record(cutter, aux))
            return false;
    FOR_EACH (ring, &cutter->rings)
        if ((recording->aux_kind == AUX_SPE || !ring->has_aux_records) && !take_whole_payloads(cutter, ring))
            return false;
    // A shared sink is drained through whichever CPU's ring, so only time orders its fragments.
    if (recording->aux_kind == AUX_ETM)
        vector_sort(&recording->fragments, compare_fragments);
    return true;
}

static bool note_unsupported(struct perf_reader *perf) {
    const char *name = perf->recording->aux_kind == AUX_NONE ? "trace without its AUXTRACE_INFO record"
                                                             : perf->recording->unsupported_trace;
    FOR_EACH (payload, &perf->payloads)
        if (!recording_note(perf->recording, NOTE_unsupported_trace, payload->bytes.offset,
                            payload->bytes.size, name))
            return false;
    return true;
}

bool perf_cut_fragments(struct perf_reader *perf) {
    if (perf->recording->aux_kind != AUX_ETM && perf->recording->aux_kind != AUX_SPE)
        return note_unsupported(perf);
    const struct event *event = recording_aux_event(perf->recording);
    struct cutter cutter = {.perf = perf};
    cutter.records_have_times = perf->recording->timed && (!event || event->config & SPE_TIMESTAMPS);
    bool ok = find_rings(&cutter) && cut_all(&cutter);
    FOR_EACH (ring, &cutter.rings)
        vector_free(&ring->cuts);
    vector_free(&cutter.rings);
    map_free(&cutter.ring_by_owner);
    return ok;
}
