#include "decoder/etm/piece_bytes.h"

#include "decoder/base/cancellation.h"

enum { SHORT_OVERLAP = 512, LONG_OVERLAP = 8192, FIRST_EXTENSION = 8192, OLD_SYNC_SIZE = 6 };

// How far the reading of a piece has come.
struct loader {
    struct piece_bytes *loaded;
    struct recycler *recycler;
    struct chunk *chunk;
    size_t used; // of that chunk
    uint8_t current_id;
    bool keeps_offsets;
    byte_vector frames;
};

// Speculation settles, and the older protocols give an address, only some way after the sync packet.
static size_t overlap_for(const struct trace_unit *unit) {
    return is_old_protocol(unit) || unit->idr8 ? LONG_OVERLAP : SHORT_OVERLAP;
}

size_t longest_stretch(const struct stream *stream) {
    return MIN(MAX(stream->input->options->memory / 64, 2 * MIB), 256 * MIB);
}

size_t find_sync(const struct piece_bytes *loaded, size_t from, size_t before) {
    static const uint8_t sync[SYNC_SIZE] = {[SYNC_SIZE - 1] = 0x80};
    size_t size = is_old_protocol(loaded->piece.unit) ? OLD_SYNC_SIZE : SYNC_SIZE;
    size_t end = MIN(loaded->bytes.count, before + size - 1);
    const uint8_t *bytes = loaded->bytes.items;
    for (size_t at = from + size - 1; at < end; at++) {
        const uint8_t *last = memchr(bytes + at, 0x80, end - at);
        if (!last)
            break;
        at = (size_t)(last - bytes);
        if (last[-1] == 0 && memcmp(last + 1 - size, sync + SYNC_SIZE - size, size) == 0)
            return at + 1 - size;
    }
    return NO_SYNC_FOUND;
}

uint64_t file_offset_of(const struct piece_bytes *loaded, size_t at) {
    size_t after = PARTITION_POINT(i, 0, loaded->origins.count, loaded->origins.items[i].at <= at);
    if (after == 0)
        return loaded->piece.chunk->fragment->bytes.offset + loaded->piece.chunk->start;
    const struct origin_mark *origin = &loaded->origins.items[after - 1];
    return origin->file_offset + (loaded->piece.lane->is_raw ? at - origin->at : 0);
}

static bool add_break(struct piece_bytes *loaded, enum note_kind reason) {
    bool is_repeat = loaded->breaks.count && vector_last(&loaded->breaks)->at == loaded->bytes.count;
    return is_repeat ||
           vector_push(&loaded->breaks,
                       (struct discontinuity){.at = (uint32_t)loaded->bytes.count, .reason = reason});
}

static bool unpack_frames(struct loader *loader, uint64_t file_offset) {
    struct piece_bytes *loaded = loader->loaded;
    const uint8_t *frames = loader->frames.items;
    uint8_t wanted = loaded->piece.unit->trace_id, id = loader->current_id, *bytes = loaded->bytes.items;
    size_t count = loaded->bytes.count;
    for (size_t at = 0; at + FRAME_SIZE <= loader->frames.count; at += FRAME_SIZE) {
        size_t before = count;
        if (!frame_changes_id(frames + at)) {
            frame_unpack_plain(frames + at, bytes + count);
            count += id == wanted ? FRAME_SIZE - 1 : 0;
        } else if (!frame_is_barrier(frames + at)) {
            count += frame_unpack_mixed(frames + at, &id, wanted, bytes + count);
        } else {
            id = 0;
            loaded->bytes.count = count;
            if (!add_break(loaded, NOTE_aux_truncated))
                return false;
        }
        if (loader->keeps_offsets && count > before &&
            !vector_push(&loaded->origins,
                         (struct origin_mark){.at = (uint32_t)before, .file_offset = file_offset + at}))
            return false;
    }
    loader->current_id = id;
    loaded->bytes.count = count;
    return true;
}

static bool read_from_chunk(struct loader *loader, size_t size) {
    struct piece_bytes *loaded = loader->loaded;
    struct extent whole = loader->chunk->fragment->bytes;
    uint64_t offset = whole.offset + loader->chunk->start + loader->used;
    size = MIN(size, chunk_size(loader->chunk) - loader->used);
    loader->used += size;
    if (loaded->piece.lane->is_raw) {
        struct origin_mark origin = {.at = (uint32_t)loaded->bytes.count, .file_offset = offset};
        return vector_push(&loaded->origins, origin) &&
               file_read_onto(whole.file, offset, size, &loaded->bytes);
    }
    loader->frames.count = 0;
    if (!file_read_onto(whole.file, offset, size, &loader->frames) ||
        !vector_reserve(&loaded->bytes, size + FRAME_SIZE))
        return false;
    return unpack_frames(loader, offset);
}

// Reads on, past the chunks that lack the source.
static bool extend(struct loader *loader, size_t size) {
    struct piece *piece = &loader->loaded->piece;
    while (loader->used == chunk_size(loader->chunk)) {
        loader->loaded->reaches_fragment_end = chunk_ends_fragment(loader->chunk);
        if (loader->loaded->reaches_fragment_end)
            return true;
        struct chunk *chunk = ++loader->chunk;
        bool lacks_source = !piece->lane->is_raw && chunk->is_resolved &&
                            !chunk_holds(chunk, piece->unit->trace_id) && !chunk->index.frames.barriers;
        loader->used = lacks_source ? chunk_size(chunk) : 0;
        if (lacks_source && chunk->index.frames.last_id != NO_TRACE_ID)
            loader->current_id = chunk->index.frames.last_id;
    }
    return keep_going() && read_from_chunk(loader, size);
}

static bool extend_to(struct loader *loader, size_t count) {
    while (loader->loaded->bytes.count < count && !loader->loaded->reaches_fragment_end)
        if (!extend(loader, FIRST_EXTENSION))
            return false;
    return true;
}

// Keeps memory bounded while the search for the next sync point goes on: only a possible start of one stays.
static bool drop_beyond(struct piece_bytes *loaded, size_t limit) {
    memmove(loaded->bytes.items + limit, loaded->bytes.items + loaded->bytes.count - SYNC_SIZE, SYNC_SIZE);
    while (loaded->breaks.count && vector_last(&loaded->breaks)->at >= limit)
        loaded->breaks.count--;
    while (loaded->origins.count && vector_last(&loaded->origins)->at >= limit)
        loaded->origins.count--;
    loaded->bytes.count = limit;
    bool ok = add_break(loaded, NOTE_limit);
    loaded->bytes.count += SYNC_SIZE;
    return ok;
}

// Reads on to the first sync point after the piece's own chunk. NO_SYNC_FOUND if there is none, and on
// failure.
static size_t find_next_sync(struct loader *loader) {
    struct piece_bytes *loaded = loader->loaded;
    size_t limit = longest_stretch(loaded->piece.stream), from = loaded->chunk_end;
    for (size_t step = FIRST_EXTENSION;; step = MIN(step * 2, CHUNK_SIZE)) {
        size_t next = find_sync(loaded, from, loaded->bytes.count);
        if (next != NO_SYNC_FOUND || loaded->reaches_fragment_end)
            return next;
        if (loaded->bytes.count > limit + SYNC_SIZE && !drop_beyond(loaded, limit))
            return NO_SYNC_FOUND;
        from = MAX(loaded->chunk_end + SYNC_SIZE, loaded->bytes.count) - SYNC_SIZE;
        if (!extend(loader, step))
            return NO_SYNC_FOUND;
    }
}

static bool extend_to_handover(struct loader *loader) {
    struct piece_bytes *loaded = loader->loaded;
    size_t overlap = overlap_for(loaded->piece.unit), next = find_next_sync(loader);
    if (next == NO_SYNC_FOUND)
        return !failed();
    loaded->own_end = next + overlap;
    if (!extend_to(loader, next + 2 * overlap + 1))
        return false;
    if (loaded->bytes.count > next + 2 * overlap) {
        loaded->bytes.count = next + 2 * overlap;
        loaded->reaches_fragment_end = false;
    }
    return true;
}

static bool opens_fragment(const struct piece *piece) {
    for (struct chunk *chunk = piece->chunk; chunk->start > 0; chunk--)
        if (piece->lane->is_raw || !chunk_resolve(piece->lane, chunk - 1, NULL) ||
            chunk_holds(chunk - 1, piece->unit->trace_id))
            return false;
    return true;
}

static bool read_and_resolve(struct loader *loader, struct lane *lane, uint64_t offset) {
    struct chunk *chunk = loader->chunk;
    if (!vector_borrow(loader->recycler, &loader->frames, chunk_size(chunk) + 1))
        return false;
    if (!file_read_onto(chunk->fragment->bytes.file, offset, chunk_size(chunk), &loader->frames))
        return false;
    return chunk_resolve(lane, chunk, loader->frames.items);
}

static bool read_own_chunk(struct loader *loader, const struct stream *stream, size_t number) {
    struct piece_bytes *loaded = loader->loaded;
    struct lane *lane = ((struct etm_stream *)stream->detail)->lane;
    struct chunk *chunk = loader->chunk;
    uint64_t offset = chunk->fragment->bytes.offset + chunk->start;
    size_t size = chunk_size(chunk);
    if (!lane->is_raw && !read_and_resolve(loader, lane, offset))
        return false;
    if (!piece_find(stream, number, &loaded->piece) || !loaded->piece.unit)
        return !failed();
    if (!vector_borrow(loader->recycler, &loaded->bytes,
                       size + (chunk_ends_fragment(chunk) ? 0 : 2 * FIRST_EXTENSION) + FRAME_SIZE))
        return false;
    if (lane->is_raw)
        return read_from_chunk(loader, size);
    loader->current_id = chunk->index.first_id;
    loader->used = size;
    return unpack_frames(loader, offset);
}

static bool load(struct loader *loader, const struct stream *stream, size_t number, enum load_mode mode) {
    struct piece_bytes *loaded = loader->loaded;
    if (!read_own_chunk(loader, stream, number) || !loaded->piece.unit)
        return !failed();
    loaded->chunk_end = loaded->bytes.count;
    loaded->opens_fragment = opens_fragment(&loaded->piece);
    if (failed() || !extend_to(loader, loaded->chunk_end + SYNC_SIZE))
        return false;
    loaded->start = loaded->opens_fragment ? 0 : find_sync(loaded, 0, loaded->chunk_end);
    if (loaded->start == NO_SYNC_FOUND)
        return true;
    loaded->own_start = loaded->opens_fragment ? 0 : loaded->start + overlap_for(loaded->piece.unit);
    return mode >= LOAD_TO_PROBE ? extend_to(loader, loaded->own_start + overlap_for(loaded->piece.unit))
                                 : extend_to_handover(loader);
}

bool piece_bytes_load(struct piece_bytes *loaded, const struct stream *stream, size_t number,
                      enum load_mode mode) {
    *loaded = (struct piece_bytes){.piece.stream = stream, .start = NO_SYNC_FOUND, .own_end = SIZE_MAX};
    struct loader loader = {.loaded = loaded,
                            .recycler = stream->input->recycler,
                            .chunk = piece_chunk(stream, number),
                            .keeps_offsets = mode == LOAD_WITH_OFFSETS || mode == LOAD_CHUNK_WITH_OFFSETS};
    bool ok = piece_is_known_empty(stream, number) || load(&loader, stream, number, mode);
    vector_return(loader.recycler, &loader.frames);
    return ok;
}

void piece_bytes_free(struct piece_bytes *loaded) {
    vector_return(loaded->piece.stream->input->recycler, &loaded->bytes);
    vector_free(&loaded->breaks);
    vector_free(&loaded->origins);
}
