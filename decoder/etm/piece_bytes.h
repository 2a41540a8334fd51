// One source's bytes for one piece.
//
// A piece starts at the first sync point in its chunk and runs to the first one after the chunk. Neighbours
// overlap: each hands over a little after a sync point, by when the later one has learnt the context and the
// earlier one has seen its last branch's target. So a split is never a gap, and any piece decodes alone.
#pragma once

#include "decoder/etm/layout.h"

enum { SYNC_SIZE = 12 };
#define NO_SYNC_FOUND SIZE_MAX

// The bytes from `at` on do not continue those before.
struct discontinuity {
    uint32_t at;
    enum note_kind reason;
};

// Where in the file the bytes from `at` on lie.
struct origin_mark {
    uint32_t at;
    uint64_t file_offset;
};

// The bytes, and what is known about their offsets.
struct piece_bytes {
    struct piece piece;
    byte_vector bytes;
    VECTOR(struct discontinuity) breaks;
    VECTOR(struct origin_mark) origins;
    size_t chunk_end;          // how many of the bytes came from the piece's own chunk
    size_t start;              // where decoding starts; NO_SYNC_FOUND for a piece that owns nothing
    size_t own_start, own_end; // it owns what packets that start within these give rise to
    bool opens_fragment, reaches_fragment_end;
};

// The last two stop soon after the chunk.
enum load_mode { LOAD_TO_DECODE, LOAD_WITH_OFFSETS, LOAD_TO_PROBE, LOAD_CHUNK_WITH_OFFSETS };

// Call piece_bytes_free whatever this returns.
bool piece_bytes_load(struct piece_bytes *loaded, const struct stream *stream, size_t number,
                      enum load_mode mode);
void piece_bytes_free(struct piece_bytes *loaded);

// The first sync packet that starts in [from, before).
size_t find_sync(const struct piece_bytes *loaded, size_t from, size_t before);
// For formatted trace, the offset of the frame. Needs a load with offsets.
uint64_t file_offset_of(const struct piece_bytes *loaded, size_t at);
// A stretch without sync points is decoded as a whole, so the memory option bounds it.
size_t longest_stretch(const struct stream *stream);
