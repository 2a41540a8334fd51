// A row of trace_block.
#pragma once

#include "decoder/recording/recording.h"

// Where a piece lies and what it holds, short of decoding it.
struct piece_summary {
    bool is_empty;
    const struct fragment *fragment;
    struct extent bytes;
    char trace_ids[600];
    int64_t trace_id, sync_points, first_sync_offset, frame_syncs, triggers; // -1 where they do not apply
    bool is_first, is_last;                                                  // of its fragment
};
