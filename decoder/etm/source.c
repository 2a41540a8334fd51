// ETM as a source of rows: chooses the decoder for each piece, and describes pieces for the index.
#include "decoder/etm/clock.h"
#include "decoder/etm/opencsd.h"
#include "decoder/etm/packet_rows.h"

#include <stdio.h>

// Tracing of loads, stores or conditional instructions changes what an atom means.
enum { CONFIG_DATA_TRACE = 3 << 1 | 7 << 8 | 3 << 16 };

static void destroy(struct batch *batch) {
    struct flow *flow = (struct flow *)batch;
    vector_return(batch->stream->input->recycler, &flow->storage);
    vector_return(batch->stream->input->recycler, &flow->instructions_before);
    vector_free(&flow->links);
    vector_free(&flow->timestamps);
    vector_free(&flow->times);
    vector_free(&flow->cycles);
    arena_free(&flow->arena);
}

static bool number_instructions(struct flow *flow) {
    if (!vector_borrow(flow->batch.stream->input->recycler, &flow->instructions_before, flow->step_count + 1))
        return false;
    uint32_t total = 0;
    for (size_t i = 0; i < flow->step_count; i++) {
        flow->instructions_before.items[i] = total;
        total += range_instructions(flow, &flow->steps[i]);
    }
    flow->instructions_before.items[flow->step_count] = total;
    flow->batch.count = total;
    return true;
}

static void note_old_opencsd(struct flow *flow) {
    struct note note = {NOTE_old_opencsd, UNKNOWN_ID, NO_OFFSET, 0, "speculative trace needs OpenCSD 1.6.1"};
    if (!OPENCSD_AT_LEAST(1, 6, 1) && flow->unit->idr8 && !is_old_protocol(flow->unit))
        notes_add(&flow->batch.notes, note);
}

static void build_flow(struct flow *flow, const struct piece_bytes *loaded, struct packets *packets,
                       unsigned wants) {
    struct input *input = flow->batch.stream->input;
    struct builder builder = {flow,
                              loaded,
                              packets,
                              .keeps_ranges = (wants & WANT_ROW_KIND) != WANT_RECORDS,
                              .keeps_notes = wants & WANT_NOTES,
                              .has_clock = etm_has_clock(input)};
    bool uses_opencsd = packets->needs_full_decoder || input->options->input.force_opencsd ||
                        flow->unit->config & CONFIG_DATA_TRACE;
    if (!uses_opencsd && flow->unit->idr8)
        packets_resolve_speculation(packets, flow->unit);
    if (!vector_borrow(input->recycler, &flow->storage, MIN(packets->atom_count, MIB) + 64))
        return;
    builder_start(&builder);
    if (uses_opencsd) {
        note_old_opencsd(flow);
        decode_with_opencsd(&builder);
    } else {
        follow_packets(&builder);
    }
    if (wants & WANT_TO_KEEP)
        vector_shrink(&flow->storage);
    builder_finish(&builder);
    if (!failed() && wants & WANT_TIME)
        etm_set_times(&builder);
    if (!failed() && (wants & WANT_ROW_KIND) == WANT_INSTRUCTIONS)
        number_instructions(flow);
}

static struct batch *decode(const struct stream *stream, size_t piece, unsigned wants) {
    if ((wants & WANT_ROW_KIND) == WANT_PACKETS)
        return decode_packet_rows(stream, piece);
    struct flow *flow = batch_new(sizeof *flow, stream, piece, destroy);
    if (!flow)
        return NULL;
    struct piece_bytes loaded;
    struct packets packets = {0};
    if (piece_bytes_load(&loaded, stream, piece, wants & WANT_NOTES ? LOAD_WITH_OFFSETS : LOAD_TO_DECODE) &&
        loaded.start != NO_SYNC_FOUND && loaded.bytes.count &&
        packets_parse(&packets, &loaded, SIZE_MAX, false)) {
        flow->unit = loaded.piece.unit;
        build_flow(flow, &loaded, &packets, wants);
    }
    packets_free(&packets, &loaded);
    piece_bytes_free(&loaded);
    flow->batch.bytes += vector_bytes(&flow->storage) + vector_bytes(&flow->links) +
                         vector_bytes(&flow->timestamps) + vector_bytes(&flow->times) +
                         vector_bytes(&flow->cycles) + vector_bytes(&flow->instructions_before) +
                         flow->arena.total;
    return batch_finish(&flow->batch);
}

static void summarise_frames(const struct piece *piece, struct piece_summary *summary) {
    uint8_t ids[MAX_TRACE_ID + 1];
    size_t count = chunk_ids(piece->chunk, ids), length = 0;
    for (size_t i = 0; i < count; i++)
        length += (size_t)snprintf(summary->trace_ids + length, sizeof summary->trace_ids - length, "%c%d%s",
                                   i ? ',' : '[', ids[i], i + 1 == count ? "]" : "");
    summary->trace_id = piece->unit->trace_id;
    summary->frame_syncs = piece->chunk->index.frames.barriers;
    summary->triggers = piece->chunk->index.frames.triggers;
}

static bool summarise(const struct stream *stream, size_t number, struct piece_summary *summary) {
    struct piece_bytes loaded;
    summary->is_empty =
        !piece_bytes_load(&loaded, stream, number, LOAD_CHUNK_WITH_OFFSETS) || !loaded.piece.unit;
    if (!summary->is_empty) {
        const struct chunk *chunk = loaded.piece.chunk;
        summary->fragment = chunk->fragment;
        summary->bytes = (struct extent){chunk->fragment->bytes.file,
                                         chunk->fragment->bytes.offset + chunk->start, chunk_size(chunk)};
        summary->is_first = chunk->start == 0;
        summary->is_last = chunk_ends_fragment(chunk);
        summary->trace_id = summary->first_sync_offset = summary->frame_syncs = summary->triggers = -1;
        if (!loaded.piece.lane->is_raw)
            summarise_frames(&loaded.piece, summary);
        for (size_t at = 0; (at = find_sync(&loaded, at, loaded.chunk_end)) != NO_SYNC_FOUND; at++)
            if (summary->sync_points++ == 0)
                summary->first_sync_offset = (int64_t)file_offset_of(&loaded, at);
    }
    piece_bytes_free(&loaded);
    return !failed();
}

static bool note_stray_id(const struct recording *recording, const struct chunk *chunk, uint8_t id,
                          struct notes *notes) {
    char subject[200];
    size_t length =
        (size_t)snprintf(subject, sizeof subject, "frames have ID 0x%02x; the trace units have", id);
    FOR_EACH (unit, &recording->units)
        if (length + 8 < sizeof subject && unit->trace_id)
            length += (size_t)snprintf(subject + length, sizeof subject - length, " 0x%02x", unit->trace_id);
    return notes_add(notes, (struct note){NOTE_trace_id_mismatch, UNKNOWN_ID,
                                          chunk->fragment->bytes.offset + chunk->start, 1, subject});
}

static bool check_chunk(struct lane *lane, struct chunk *chunk, struct notes *notes) {
    const struct recording *recording = lane->layout->input->recording;
    struct note note = {NOTE_unsupported_trace, chunk->fragment->cpu, chunk->fragment->bytes.offset,
                        chunk_size(chunk), "trace with no trace unit described"};
    uint8_t ids[MAX_TRACE_ID + 1];
    int32_t cpu;
    if (lane->is_raw || (!lane->units.count && !recording->has_processes))
        return lane_unit(lane, chunk, 0, &cpu) || notes_add(notes, note);
    if (!chunk_resolve(lane, chunk, NULL))
        return false;
    for (size_t i = 0, count = chunk_ids(chunk, ids); i < count; i++)
        if (!lane_unit(lane, chunk, ids[i], &cpu) && !note_stray_id(recording, chunk, ids[i], notes))
            return false;
    note = (struct note){NOTE_aux_truncated, UNKNOWN_ID, note.offset + chunk->start,
                         chunk->index.frames.barriers, "barrier frames"};
    return note.amount == 0 || notes_add(notes, note);
}

static bool check(struct input *input, struct notes *notes) {
    FOR_EACH (lane, &etm_layout_of(input)->lanes)
        FOR_EACH (chunk, &(*lane)->chunks)
            if (!check_chunk(*lane, chunk, notes))
                return false;
    const struct recording *recording = input->recording;
    struct note note = {NOTE_no_timestamps, UNKNOWN_ID, NO_OFFSET, 0, NULL};
    if (!recording->time_conversion.known)
        note.subject = "the recording does not say how to convert them";
    return etm_has_clock(input) || (!failed() && notes_add(notes, note));
}

static bool is_in(const struct recording *recording) {
    return recording->aux_kind == AUX_ETM;
}

static bool is_in_time_order(const struct stream *stream) {
    (void)stream;
    return true;
}

const struct source etm_source = {
    .kind = SOURCE_ETM,
    .name = "ETM trace",
    .how_to_record = "perf record -e cs_etm//u -- COMMAND",
    .is_in = is_in,
    .plan = etm_plan,
    .release = etm_release,
    .is_known_empty = piece_is_known_empty,
    .is_in_time_order = is_in_time_order,
    .time_span = etm_time_span,
    .decode = decode,
    .summarise = summarise,
    .check = check,
};
