// SPE as a source of rows: its streams, and the core behind each record.
#include "decoder/recording/perf_format.h"
#include "decoder/spe/piece.h"

// Optional events that a core reports exactly if it can filter on them.
#define EVENTS_LIKE_THEIR_FILTER (1ULL << 11 | 0x1ffULL << 17)

// Without a CPU to go by, a MIDR counts only if all CPUs have the same.
static const struct cpu *cpu_of(const struct recording *recording, int32_t number, bool *cores_differ) {
    const struct cpu *own = recording_cpu(recording, number), *common = NULL;
    if (own && own->midr)
        return own;
    FOR_EACH (cpu, &recording->cpus) {
        *cores_differ |= common && cpu->midr && core_model_of(cpu->midr) != core_model_of(common->midr);
        common = cpu->midr ? cpu : common;
    }
    return *cores_differ ? NULL : common;
}

static void set_core(struct spe_batch *batch) {
    const struct input *input = batch->batch.stream->input;
    bool cores_differ = false;
    const struct cpu *cpu = cpu_of(input->recording, batch->fragment->cpu, &cores_differ);
    uint32_t midr = cpu ? cpu->midr : cores_differ ? 0 : input->recording->first_midr;
    batch->core = core_model_of(input->options->input.midr ? (uint32_t)input->options->input.midr : midr);
    batch->unreported_events = batch->core ? batch->core->absent_spe_events : 0;
    if (cpu && cpu->spe_events)
        batch->unreported_events = EVENTS_LIKE_THEIR_FILTER & ~cpu->spe_events;
}

static struct batch *decode(const struct stream *stream, size_t piece, unsigned wants) {
    struct spe_batch *batch = spe_read_piece(stream, piece, SIZE_MAX, wants & WANT_ROW_KIND);
    if (!batch)
        return NULL;
    set_core(batch);
    if (spe_set_thread_spans(batch) && wants & (WANT_TIME | WANT_NOTES))
        spe_set_times(batch);
    if (wants & WANT_TO_KEEP)
        vector_shrink(&batch->records);
    batch->batch.bytes += vector_bytes(&batch->bytes) + vector_bytes(&batch->records) +
                          vector_bytes(&batch->thread_spans) + vector_bytes(&batch->extras) +
                          vector_bytes(&batch->packet_offsets);
    return batch_finish(&batch->batch);
}

static bool is_in(const struct recording *recording) {
    return recording->aux_kind == AUX_SPE;
}

static bool add_pieces(struct stream *stream, const struct fragment *fragment) {
    struct spe_stream *detail = stream->detail;
    for (uint64_t start = 0; start < fragment->bytes.size; start += SPE_PIECE_SIZE)
        if (!vector_push(
                &detail->pieces,
                (struct spe_piece){fragment, start, MIN(start + SPE_PIECE_SIZE, fragment->bytes.size)}))
            return false;
    stream->piece_count = detail->pieces.count;
    return true;
}

// The fragments of each ring are listed together.
static bool plan(struct input *input) {
    __auto_type streams = &input->streams[SOURCE_SPE];
    FOR_EACH (fragment, &input->recording->fragments) {
        bool is_new =
            !streams->count || fragment[-1].cpu != fragment->cpu || fragment[-1].tid != fragment->tid;
        if (is_new && !vector_push(streams, (struct stream){
                                                .input = input, .cpu = fragment->cpu, .tid = fragment->tid}))
            return false;
        struct stream *stream = vector_last(streams);
        if (is_new)
            stream->detail = NEW(struct spe_stream);
        if (!stream->detail || !add_pieces(stream, fragment))
            return false;
    }
    FOR_EACH (stream, streams)
        ((struct spe_stream *)stream->detail)->stream = stream;
    return true;
}

static void release(struct input *input) {
    FOR_EACH (stream, &input->streams[SOURCE_SPE]) {
        struct spe_stream *detail = stream->detail;
        if (detail) {
            vector_free(&detail->pieces);
            free(detail->spans);
        }
        free(detail);
    }
}

static bool summarise(const struct stream *stream, size_t index, struct piece_summary *summary) {
    const struct spe_piece *piece = &((struct spe_stream *)stream->detail)->pieces.items[index];
    const struct extent *whole = &piece->fragment->bytes;
    summary->fragment = piece->fragment;
    summary->bytes = (struct extent){whole->file, whole->offset + piece->start, piece->end - piece->start};
    summary->trace_id = summary->sync_points = summary->first_sync_offset = summary->frame_syncs =
        summary->triggers = -1;
    summary->is_first = piece->start == 0;
    summary->is_last = piece->end == whole->size;
    return true;
}

static bool check(struct input *input, struct notes *notes) {
    const struct event *event = recording_aux_event(input->recording);
    struct note note = {NOTE_no_timestamps, UNKNOWN_ID, NO_OFFSET, 0, NULL};
    bool has_times = false;
    FOR_EACH (stream, &input->streams[SOURCE_SPE]) {
        struct batch *first = has_times ? NULL : decode(stream, 0, WANT_RECORDS);
        has_times |= first && first->count && spe_counter_of(((struct spe_batch *)first)->records.items) &&
                     spe_has_clock(stream);
        batch_free(first);
    }
    if (!has_times && input->streams[SOURCE_SPE].count && !notes_add(notes, note))
        return false;
    note.kind = NOTE_other_clock;
    return !failed() && (!event || !(event->flags & EVENT_USE_CLOCK_ID) || notes_add(notes, note));
}

const struct source spe_source = {
    .kind = SOURCE_SPE,
    .name = "SPE trace",
    .how_to_record = "perf record -e arm_spe/ts_enable=1/ -- COMMAND",
    .is_in = is_in,
    .plan = plan,
    .release = release,
    .is_in_time_order = spe_is_in_time_order,
    .time_span = spe_time_span,
    .decode = decode,
    .summarise = summarise,
    .check = check,
};
