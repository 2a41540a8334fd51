// Cuts AUXTRACE payloads into fragments along the kernel's AUX records.
#include "decoder/recording/perf_rings.h"

enum { SPE_TIMESTAMPS = 1 };

static uint64_t end_of(const struct aux_record *aux) {
    return aux->ring_offset + (aux->flags & AUX_OVERWRITE ? 0 : aux->size);
}

static bool add_fragment(struct cutter *cutter, struct fragment fragment, const struct payload *payload,
                         uint64_t start, uint64_t end) {
    struct recording *recording = cutter->perf->recording;
    fragment.kind = cutter->kind;
    fragment.bytes = payload_part(payload, start, end);
    fragment.order = (uint32_t)recording->fragments.count;
    if (payload->cpu >= 0)
        fragment.cpu = payload->cpu;
    else
        fragment.tid = payload->tid;
    return start == end || vector_push(&recording->fragments, fragment);
}

static bool note_aux(struct cutter *cutter, enum note_kind kind, const struct aux_record *aux,
                     uint64_t amount) {
    struct note note = {.kind = kind, .cpu = aux->origin.cpu, .offset = aux->file_offset, .amount = amount};
    return notes_add(&cutter->perf->recording->notes, note);
}

// A ring that overwrites itself is meant to lose trace.
static bool note_missing(struct cutter *cutter, const struct aux_record *aux, uint64_t size) {
    return !size || aux->flags & AUX_OVERWRITE || note_aux(cutter, NOTE_aux_missing, aux, size);
}

// The bytes that an AUX record announces and no payload holds.
static uint64_t bytes_lacking(const struct ring *ring, const struct aux_record *aux) {
    uint64_t start = aux->ring_offset, end = start + aux->size, held = 0;
    for (size_t index = ring_payload_at(ring, start);
         index < ring->count && ring->payloads[index].ring_offset < end; index++) {
        uint64_t from = MAX(start, ring->payloads[index].ring_offset);
        uint64_t to = MIN(end, ring_payload_end(ring, index));
        if (from < to) {
            held += to - from;
            start = to;
        }
    }
    return aux->size - held;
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

// ETM starts afresh with each AUX record. This adds the parts of its range that the file holds.
static bool cut_etm(struct cutter *cutter, struct ring *ring, const struct aux_record *aux) {
    struct fragment whole = describe(ring, aux);
    uint64_t end = end_of(aux);
    uint64_t start = MAX(end - MIN(aux->size, end), ring->taken);
    uint64_t missing = end > start ? end - start : 0;
    size_t index = ring_payload_at(ring, start);
    for (; index < ring->count && start < end && ring->payloads[index].ring_offset < end; index++) {
        uint64_t from = MAX(start, ring->payloads[index].ring_offset);
        uint64_t to = MIN(end, ring_payload_end(ring, index));
        if (from >= to)
            continue;
        struct fragment part = whole;
        part.lost_before |= from > start && !whole.wrapped;
        part.lost_after |= to < end;
        if (!part.raw && from > start) // keep to the frames, which end where the record does
            from = MIN(to, from + (end - from) % FRAME_SIZE);
        if (!add_fragment(cutter, part, &ring->payloads[index], from, to))
            return false;
        missing -= to - from;
        ring->taken = start = to;
    }
    ring->last_moment = aux->origin.moment;
    return note_missing(cutter, aux, missing);
}

static bool take_aux_record(struct cutter *cutter, const struct aux_record *aux) {
    if (aux->flags & AUX_TRUNCATED && !note_aux(cutter, NOTE_aux_truncated, aux, 1))
        return false;
    if (aux->flags & AUX_COLLISION && !note_aux(cutter, NOTE_aux_collision, aux, 1))
        return false;
    struct ring *ring = ring_of(cutter, aux->origin);
    if (!ring)
        return note_missing(cutter, aux, aux->size);
    if (!vector_push(&ring->aux_records, *aux))
        return false;
    if (cutter->kind == TRACE_ETM)
        return cut_etm(cutter, ring, aux);
    return aux->flags & AUX_OVERWRITE || note_missing(cutter, aux, bytes_lacking(ring, aux));
}

static bool starts_with_sync(struct extent bytes) {
    static const uint8_t sync[12] = {[11] = 0x80};
    uint8_t head[sizeof sync];
    if (bytes.size < sizeof head || !file_read(bytes.file, bytes.offset, head, sizeof head))
        return false;
    return memcmp(head, sync, sizeof sync) == 0;
}

// Adds a payload's bytes from `start` to `end`, cut where each of the ring's AUX records from `*next` on
// ends.
static bool cut_payload(struct cutter *cutter, struct ring *ring, const struct payload *payload, uint64_t end,
                        size_t *next) {
    bool is_snapshot = cutter->perf->snapshot_mode;
    const struct aux_record *cuts = ring->aux_records.items;
    struct fragment fragment = {.cpu = UNKNOWN_ID,
                                .tid = UNKNOWN_ID,
                                .raw = cutter->kind == TRACE_ETM && starts_with_sync(payload->bytes),
                                .wrapped = is_snapshot && payload->ring_offset > ring->taken};
    uint64_t start = is_snapshot ? MAX(payload->ring_offset, ring->taken) : payload->ring_offset;
    while (start < end) {
        for (; *next < ring->aux_records.count && end_of(&cuts[*next]) <= start; ++*next)
            ring->last_moment = cuts[*next].origin.moment;
        bool has_cut = *next < ring->aux_records.count && end_of(&cuts[*next]) <= end;
        uint64_t stop = has_cut ? end_of(&cuts[*next]) : end;
        fragment.since = ring->last_moment;
        fragment.until = MAX(has_cut ? cuts[*next].origin.moment : payload->moment, fragment.since);
        if (!add_fragment(cutter, fragment, payload, start, stop))
            return false;
        fragment.wrapped = false;
        start = stop;
    }
    ring->taken = MAX(ring->taken, end);
    return true;
}

static bool cut_payloads(struct cutter *cutter, struct ring *ring) {
    size_t next_cut = 0;
    for (size_t index = 0; index < ring->count; index++) {
        uint64_t end =
            cutter->perf->snapshot_mode ? snapshot_end(ring, index) : ring_payload_end(ring, index);
        if (!cut_payload(cutter, ring, &ring->payloads[index], end, &next_cut))
            return false;
    }
    return !failed();
}

// Lists the AUX records that one payload holds the end of.
static bool list_tracing_periods(struct cutter *cutter, const struct ring *ring) {
    int64_t since = ring->last_moment;
    FOR_EACH (aux, &ring->aux_records) {
        const struct payload *payload = &ring->payloads[ring_payload_at(ring, end_of(aux) - 1)];
        uint64_t start = MAX(aux->ring_offset, payload->ring_offset), end = end_of(aux);
        struct fragment period = {.kind = cutter->kind,
                                  .bytes = payload_part(payload, start, end),
                                  .cpu = payload->cpu,
                                  .since = since,
                                  .until = aux->origin.moment,
                                  .wrapped = start > aux->ring_offset};
        bool is_held = start < end && end - payload->ring_offset <= payload->bytes.size;
        if (is_held && !vector_push(&cutter->perf->recording->tracing_periods, period))
            return false;
        since = aux->origin.moment;
    }
    return true;
}

// SPE runs on across AUX records, so it is cut only after a partial record, and where nothing else dates it.
static bool cut_spe(struct cutter *cutter, struct ring *ring) {
    const struct recording *recording = cutter->perf->recording;
    const struct event *event = recording_trace_event(recording, TRACE_SPE);
    if (cutter->perf->snapshot_mode && !snapshots_place_aux_records(ring))
        return false;
    if (event && event->flags & EVENT_USE_CLOCK_ID && !list_tracing_periods(cutter, ring))
        return false;
    bool records_have_times = recording->timed && (!event || event->config & SPE_TIMESTAMPS);
    size_t kept = 0;
    FOR_EACH (aux, &ring->aux_records)
        if (!records_have_times || aux->flags & AUX_PARTIAL)
            ring->aux_records.items[kept++] = *aux;
    ring->aux_records.count = kept;
    return cut_payloads(cutter, ring);
}

static int compare_fragments(const void *left, const void *right) {
    const struct fragment *a = left, *b = right;
    return a->until != b->until ? COMPARE(a->until, b->until) : COMPARE(a->order, b->order);
}

static bool cut_rings(struct cutter *cutter) {
    FOR_EACH (aux, &cutter->perf->aux_records)
        if (aux->kind == cutter->kind && !take_aux_record(cutter, aux))
            return false;
    FOR_EACH (ring, &cutter->rings) {
        if (cutter->kind == TRACE_SPE && !cut_spe(cutter, ring))
            return false;
        if (cutter->kind == TRACE_ETM && !ring->aux_records.count && !cut_payloads(cutter, ring))
            return false;
    }
    // A shared sink is drained through whichever CPU's ring, so only time orders its fragments.
    _Static_assert(TRACE_ETM == 0, "only ETM fragments may be listed yet");
    if (cutter->kind == TRACE_ETM)
        vector_sort(&cutter->perf->recording->fragments, compare_fragments);
    return true;
}

static bool cut_kind(struct perf_reader *perf, enum trace_kind kind) {
    struct cutter cutter = {.perf = perf, .kind = kind};
    bool ok = rings_find(&cutter) && cut_rings(&cutter);
    FOR_EACH (ring, &cutter.rings)
        vector_free(&ring->aux_records);
    vector_free(&cutter.rings);
    map_free(&cutter.ring_by_owner);
    return ok;
}

static bool note_unsupported(struct perf_reader *perf, const struct payload *payload) {
    const char *name = perf->recording->unsupported_trace;
    if (!name && recording_has_any_trace(perf->recording))
        name = "trace from a ring that belongs to no one event";
    else if (!name)
        name = "trace without its AUXTRACE_INFO record";
    return recording_note(perf->recording, NOTE_unsupported_trace, payload->bytes.offset, payload->bytes.size,
                          name);
}

bool perf_cut_fragments(struct perf_reader *perf) {
    if (!perf_assign_trace_kinds(perf))
        return false;
    FOR_EACH (aux, &perf->aux_records)
        perf->snapshot_mode |= (aux->flags & AUX_OVERWRITE) != 0;
    FOR_EACH (payload, &perf->payloads)
        if (payload->kind == UNKNOWN_KIND && !note_unsupported(perf, payload))
            return false;
    for (enum trace_kind kind = 0; kind < TRACE_KIND_COUNT; kind++)
        if (recording_has_trace(perf->recording, kind) && !cut_kind(perf, kind))
            return false;
    return true;
}
