// SPE as a source of rows: its streams, and the core behind each record.
#include "decoder/spe/piece.h"
#include "decoder/stream/piece_summary.h"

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
    uint32_t midr = cores_differ ? 0 : input->recording->first_midr;
    if (cpu)
        midr = cpu->midr;
    batch->core = core_model_of(input->options->input.midr ? (uint32_t)input->options->input.midr : midr);
    batch->unreported_events = batch->core ? batch->core->absent_spe_events : 0;
    if (cpu && cpu->spe_events)
        batch->unreported_events = EVENTS_LIKE_THEIR_FILTER & ~cpu->spe_events;
}

static struct batch *decode(const struct stream *stream, size_t piece, unsigned wants) {
    const struct spe_survey *survey = spe_survey_of(stream->input);
    struct spe_batch *batch = survey ? spe_read_piece(stream, piece, SIZE_MAX, wants & WANT_ROW_KIND) : NULL;
    if (!batch)
        return NULL;
    batch->survey = survey;
    batch->period = spe_period(stream->input->recording, stream->cpu);
    set_core(batch);
    if (spe_set_thread_spans(batch) && wants & WANT_TIME)
        spe_set_times(batch);
    if (wants & WANT_TO_KEEP)
        vector_shrink(&batch->records);
    batch->batch.bytes += vector_bytes(&batch->bytes) + vector_bytes(&batch->records) +
                          vector_bytes(&batch->thread_spans) + vector_bytes(&batch->extras) +
                          vector_bytes(&batch->packet_offsets);
    return batch_finish(&batch->batch);
}

static bool is_in(const struct recording *recording) {
    return recording_has_trace(recording, TRACE_SPE);
}

static bool add_pieces(struct stream *stream, const struct fragment *fragment) {
    struct spe_stream *detail = stream->detail;
    for (uint64_t start = 0; start < fragment->bytes.size; start += SPE_PIECE_SIZE)
        if (!vector_push(&detail->pieces,
                         (struct spe_piece){.fragment = fragment,
                                            .start = start,
                                            .end = MIN(start + SPE_PIECE_SIZE, fragment->bytes.size)}))
            return false;
    stream->piece_count = detail->pieces.count;
    return true;
}

// The fragments of each ring are listed together.
static bool plan(struct input *input) {
    __auto_type streams = &input->streams[SOURCE_SPE];
    FOR_EACH (fragment, &input->recording->fragments) {
        if (fragment->kind != TRACE_SPE)
            continue;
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
    return spe_survey_prepare(input);
}

static void release(struct input *input) {
    spe_survey_release(input);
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
    summary->bytes = (struct extent){
        .file = whole->file, .offset = whole->offset + piece->start, .size = piece->end - piece->start};
    summary->trace_id = summary->sync_points = summary->first_sync_offset = summary->frame_syncs =
        summary->triggers = -1;
    summary->is_first = piece->start == 0;
    summary->is_last = piece->end == whole->size;
    return true;
}

static bool add_note(struct notes *notes, enum note_kind kind) {
    return notes_add(notes, (struct note){.kind = kind, .cpu = UNKNOWN_ID, .offset = NO_OFFSET});
}

static bool check(struct input *input, struct notes *notes) {
    if (!input->streams[SOURCE_SPE].count)
        return true;
    const struct spe_survey *survey = spe_survey_of(input);
    if (!survey)
        return false;
    if (survey->has_foreign_contexts && !add_note(notes, NOTE_other_namespace))
        return false;
    if (!survey->has_timestamps || !input->recording->time_conversion.known)
        return add_note(notes, NOTE_no_timestamps);
    return survey->clock.is_known || add_note(notes, NOTE_other_clock);
}

static struct place place_of(struct batch *batch, size_t row) {
    struct spe_batch *own = (struct spe_batch *)batch;
    return spe_place(own, &own->records.items[row], ADDRESS_PC);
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
    .place_of = place_of,
    .check = check,
};
