// Finds out which sources each chunk holds.
#include "decoder/base/cancellation.h"
#include "decoder/etm/layout.h"

static void set_summary(struct lane *lane, struct chunk *chunk, const uint8_t *frames) {
    struct frame_summary summary;
    frames_summarise(frames, chunk_size(chunk), &summary);
    pthread_mutex_lock(&lane->layout->lock);
    if (!chunk->is_summarised)
        chunk->index.frames = summary;
    chunk->is_summarised = true;
    pthread_mutex_unlock(&lane->layout->lock);
}

static bool summarise(struct lane *lane, struct chunk *chunk, const uint8_t *frames) {
    if (chunk->is_summarised)
        return true;
    if (frames) {
        set_summary(lane, chunk, frames);
        return true;
    }
    struct recycler *recycler = lane->layout->input->recycler;
    struct extent bytes = chunk->fragment->bytes;
    byte_vector loaded = {0};
    if (!keep_going() || !vector_borrow(recycler, &loaded, chunk_size(chunk) + 1))
        return false;
    bool is_read = file_read_onto(bytes.file, bytes.offset + chunk->start, chunk_size(chunk), &loaded);
    if (is_read)
        set_summary(lane, chunk, loaded.items);
    vector_return(recycler, &loaded);
    return is_read;
}

bool chunk_resolve(struct lane *lane, struct chunk *chunk, const uint8_t *frames) {
    if (lane->is_raw || chunk->is_resolved)
        return true;
    if (!summarise(lane, chunk, frames))
        return false;
    // Go back to the last change of ID; every chunk from there on starts with that ID.
    struct chunk *first = chunk;
    uint8_t id = 0;
    for (; first->start > 0; first--) {
        if (!summarise(lane, first - 1, NULL))
            return false;
        id = first[-1].index.frames.last_id;
        if (id == NO_TRACE_ID && first[-1].is_resolved)
            id = first[-1].index.first_id;
        if (id != NO_TRACE_ID)
            break;
    }
    pthread_mutex_lock(&lane->layout->lock);
    for (; first <= chunk; first++) {
        if (!first->is_resolved)
            first->index.first_id = id == NO_TRACE_ID ? 0 : id;
        first->is_resolved = true;
    }
    pthread_mutex_unlock(&lane->layout->lock);
    return true;
}

size_t chunk_ids(const struct chunk *chunk, uint8_t ids[MAX_TRACE_ID + 1]) {
    const struct chunk_index *index = &chunk->index;
    size_t count = 0;
    if (index->frames.has_leading_data && index->first_id > 0 && index->first_id <= MAX_TRACE_ID)
        ids[count++] = index->first_id;
    for (size_t i = 0; i < index->frames.id_count; i++)
        if (count == 0 || ids[0] != index->frames.ids[i])
            ids[count++] = index->frames.ids[i];
    return count;
}

bool chunk_holds(const struct chunk *chunk, uint8_t id) {
    const struct chunk_index *index = &chunk->index;
    return (index->frames.has_leading_data && index->first_id == id) ||
           memchr(index->frames.ids, id, index->frames.id_count);
}

// A thread's trace can come from any unit. `*cpu` stays unknown when several fit.
static const struct trace_unit *thread_unit(const struct lane *lane, const struct chunk *chunk, uint8_t id,
                                            int32_t *cpu) {
    const struct trace_unit *found = NULL;
    FOR_EACH (unit, &lane->layout->input->recording->units) {
        if (!lane->is_raw && unit->trace_id != id)
            continue;
        *cpu = !found || unit->cpu == chunk->fragment->cpu ? unit->cpu : UNKNOWN_ID;
        if (unit->cpu == chunk->fragment->cpu)
            return unit;
        found = found ? found : unit;
    }
    return found;
}

const struct trace_unit *lane_unit(const struct lane *lane, const struct chunk *chunk, uint8_t id,
                                   int32_t *cpu) {
    if (lane->layout->input->recording->per_thread)
        return thread_unit(lane, chunk, id, cpu);
    FOR_EACH (unit, &lane->units)
        if (lane->is_raw || (*unit)->trace_id == id) {
            *cpu = (*unit)->cpu;
            return *unit;
        }
    return NULL;
}

struct chunk *piece_chunk(const struct stream *stream, size_t number) {
    const struct etm_stream *detail = stream->detail;
    return &detail->lane->chunks.items[number / detail->pieces_per_chunk];
}

// A thread's chunk can mix sources. Its pieces take them in the order in which they appear.
static const struct trace_unit *nth_unit(const struct lane *lane, const struct chunk *chunk, size_t wanted,
                                         int32_t *cpu) {
    uint8_t ids[MAX_TRACE_ID + 1];
    size_t count = chunk_ids(chunk, ids), found = 0;
    for (size_t i = 0; i < count; i++) {
        const struct trace_unit *unit = lane_unit(lane, chunk, ids[i], cpu);
        if (unit && found == wanted)
            return unit;
        found += unit != NULL;
    }
    return NULL;
}

static struct piece piece_in_resolved(const struct stream *stream, size_t number) {
    const struct etm_stream *detail = stream->detail;
    struct piece piece = {
        .stream = stream, .lane = detail->lane, .chunk = piece_chunk(stream, number), .cpu = stream->cpu};
    if (detail->unit && (piece.lane->is_raw || chunk_holds(piece.chunk, detail->unit->trace_id)))
        piece.unit = detail->unit;
    else if (!detail->unit && piece.lane->is_raw)
        piece.unit = lane_unit(piece.lane, piece.chunk, 0, &piece.cpu);
    else if (!detail->unit)
        piece.unit = nth_unit(piece.lane, piece.chunk, number % detail->pieces_per_chunk, &piece.cpu);
    return piece;
}

bool piece_find(const struct stream *stream, size_t number, struct piece *piece) {
    if (!chunk_resolve(((struct etm_stream *)stream->detail)->lane, piece_chunk(stream, number), NULL))
        return false;
    *piece = piece_in_resolved(stream, number);
    return true;
}

bool piece_is_known_empty(const struct stream *stream, size_t number) {
    return piece_chunk(stream, number)->is_resolved && !piece_in_resolved(stream, number).unit;
}
