// The threads and address spaces of a recording over time.
#pragma once

#include "decoder/process/space.h"

// A thread for as long as it kept one name.
struct thread {
    int32_t pid, tid, parent_tid;
    const char *name;
    int64_t born, died; // when the next entry for this tid took over, or MOMENT_LAST
    int64_t exited;
    struct space *space;
};

// All threads and spaces of one recording.
struct processes {
    const struct recording *recording;
    struct arena arena;
    VECTOR(struct thread *) threads;
    VECTOR(struct space *) spaces; // the kernel's first
    struct map threads_by_tid, spaces_by_pid;
    uint64_t kernel_start;
};

bool processes_build(struct processes *processes, const struct recording *recording);
void processes_free(struct processes *processes);

// These return the first entry for a moment before it, and NULL for an unknown id.
const struct thread *thread_at(const struct processes *processes, int32_t tid, int64_t moment);
struct space *space_at(const struct processes *processes, int32_t pid, int64_t moment);

// The thread that had `cpu` throughout `window`, by the switch records; UNKNOWN_ID if that is not one thread.
// Sets `*valid_until` to the next moment at which the answer may differ.
int32_t tid_on_cpu(const struct processes *processes, int32_t cpu, struct window window,
                   int64_t *valid_until);
// The space of the only process that a recording knows, if so.
struct space *only_space(const struct processes *processes);
