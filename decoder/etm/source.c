// ETM as a source of rows, and its pieces as the index describes them.
#include "decoder/coresight/software_trace.h"
#include "decoder/etm/clock.h"
#include "decoder/etm/context_ids.h"
#include "decoder/etm/decode.h"
#include "decoder/etm/packet_rows.h"
#include "decoder/etm/trust.h"
#include "decoder/stream/piece_summary.h"

#include <stdio.h>

static struct batch *decode(const struct stream *stream, size_t piece, unsigned wants) {
    if ((wants & WANT_ROW_KIND) == WANT_PACKETS)
        return decode_packet_rows(stream, piece);
    return decode_flow(stream, piece, wants);
}

static struct place place_of(struct batch *batch, size_t row) {
    const struct flow *flow = (struct flow *)batch;
    const struct step *branch = &flow->steps[row];
    return step_kind(branch) == KIND_GAP ? (struct place){0} : branch_from(flow, branch);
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

static void summarise_loaded(const struct piece_bytes *loaded, struct piece_summary *summary) {
    const struct chunk *chunk = loaded->piece.chunk;
    struct extent whole = chunk->fragment->bytes;
    *summary = (struct piece_summary){
        .fragment = chunk->fragment,
        .bytes = {.file = whole.file, .offset = whole.offset + chunk->start, .size = chunk_size(chunk)},
        .trace_id = -1,
        .first_sync_offset = -1,
        .frame_syncs = -1,
        .triggers = -1,
        .is_first = chunk->start == 0,
        .is_last = chunk_ends_fragment(chunk)};
    if (!loaded->piece.lane->is_raw)
        summarise_frames(&loaded->piece, summary);
    size_t sync = find_sync(loaded, 0, loaded->chunk_end);
    if (sync != NO_SYNC_FOUND)
        summary->first_sync_offset = (int64_t)file_offset_of(loaded, sync);
    for (; sync != NO_SYNC_FOUND; sync = find_sync(loaded, sync + 1, loaded->chunk_end))
        summary->sync_points++;
}

static bool summarise(const struct stream *stream, size_t number, struct piece_summary *summary) {
    struct piece_bytes loaded;
    summary->is_empty = true;
    if (piece_bytes_load(&loaded, stream, number, LOAD_CHUNK_WITH_OFFSETS) && loaded.piece.unit)
        summarise_loaded(&loaded, summary);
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
    return notes_add(notes, (struct note){.kind = NOTE_trace_id_mismatch,
                                          .cpu = UNKNOWN_ID,
                                          .offset = chunk->fragment->bytes.offset + chunk->start,
                                          .amount = 1,
                                          .subject = subject});
}

static bool check_chunk(struct lane *lane, struct chunk *chunk, struct notes *notes) {
    const struct recording *recording = lane->layout->input->recording;
    struct note note = {.kind = NOTE_unsupported_trace,
                        .cpu = chunk->fragment->cpu,
                        .offset = chunk->fragment->bytes.offset,
                        .amount = chunk_size(chunk),
                        .subject = "trace with no trace unit described"};
    uint8_t ids[MAX_TRACE_ID + 1];
    int32_t cpu;
    if (lane->is_raw || (!lane->units.count && !recording->has_processes))
        return lane_unit(lane, chunk, 0, &cpu) || notes_add(notes, note);
    if (!chunk_resolve(lane, chunk, NULL))
        return false;
    for (size_t i = 0, count = chunk_ids(chunk, ids); i < count; i++)
        if (!lane_unit(lane, chunk, ids[i], &cpu) && !note_stray_id(recording, chunk, ids[i], notes))
            return false;
    note = (struct note){.kind = NOTE_aux_truncated,
                         .cpu = UNKNOWN_ID,
                         .offset = note.offset + chunk->start,
                         .amount = chunk->index.frames.barriers,
                         .subject = "barrier frames"};
    return note.amount == 0 || notes_add(notes, note);
}

static bool check(struct input *input, struct notes *notes) {
    FOR_EACH (lane, &etm_layout_of(input)->lanes)
        FOR_EACH (chunk, &(*lane)->chunks)
            if (!check_chunk(*lane, chunk, notes))
                return false;
    const struct recording *recording = input->recording;
    struct note note = {.kind = NOTE_other_namespace, .cpu = UNKNOWN_ID, .offset = NO_OFFSET};
    if (etm_has_foreign_context_ids(input) && !notes_add(notes, note))
        return false;
    if (!software_trace_check(recording, notes) || !input->streams[SOURCE_ETM].count)
        return !failed();
    note.kind = NOTE_no_timestamps;
    if (!recording->time_conversion.known)
        note.subject = recording->has_processes ? "the recording does not say how to convert them"
                                                : "pass timestamp_hz= if the trace has timestamps";
    return etm_has_clock(input) || (!failed() && notes_add(notes, note));
}

static bool is_in(const struct recording *recording) {
    return recording_has_trace(recording, TRACE_ETM);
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
    .prepare = trust_prepare,
    .release = etm_release,
    .is_known_empty = piece_is_known_empty,
    .is_in_time_order = is_in_time_order,
    .time_span = etm_time_span,
    .decode = decode,
    .place_of = place_of,
    .summarise = summarise,
    .check = check,
};
