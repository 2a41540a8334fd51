// Whether the context IDs in a trace are the thread ids of its side-band records.
//
// The kernel gives the hardware the ids of the first PID namespace, and writes its records with those of
// perf's. Nothing in the file says whether the two differ, so a decoder compares some and then decides.
#pragma once

#include "decoder/recording/recording.h"

// A zeroed poll is empty.
struct context_poll {
    size_t agreeing, differing;
    bool has_stranger; // a differing ID is no thread of the recording
};

// `scheduled_tid` is who had the CPU by the switch records, or UNKNOWN_ID.
static inline void context_poll_add(struct context_poll *poll, int32_t context_id, bool is_recorded_thread,
                                    int32_t scheduled_tid) {
    // The idle thread is 0 in every namespace, and so are the threads outside perf's.
    if (scheduled_tid <= 0 || context_id <= 0)
        return;
    if (context_id == scheduled_tid) {
        poll->agreeing++;
        return;
    }
    poll->differing++;
    poll->has_stranger |= !is_recorded_thread;
}

// True if threads must be told by the switch records, since the context IDs are another namespace's.
static inline bool context_poll_finds_foreign_ids(const struct context_poll *poll) {
    const size_t clear_majority = 4, too_many_for_chance = 16;
    if (poll->has_stranger)
        return poll->differing > clear_majority * poll->agreeing;
    return poll->agreeing == 0 && poll->differing >= too_many_for_chance;
}
