// What the readers of each container share while they fill in a recording.
#pragma once

#include "decoder/base/reader.h"
#include "decoder/recording/recording.h"

// Takes ownership of `file`, which may be NULL after a failure. Returns it, or NULL.
struct file *recording_keep(struct recording *recording, struct file *file);
struct file *recording_spool(struct recording *recording);
bool recording_add_fact(struct recording *recording, const char *key, const char *value);
bool recording_note(struct recording *recording, enum note_kind kind, uint64_t offset, uint64_t amount,
                    const char *subject);
bool recording_note_missing(struct recording *recording, const char *name, const char *why_not);
// NULL, without failure, for a number out of range.
struct cpu *recording_add_cpu(struct recording *recording, int64_t number);
// `pmu` is 0 where the container has no events.
void recording_add_trace(struct recording *recording, enum trace_kind kind, uint32_t pmu);
bool recording_add_change(struct recording *recording, struct change change);

bool perf_read(struct recording *recording, struct file *file, const char *directory);
bool snapshot_read(struct recording *recording, const char *directory);

static inline void recording_include_time(struct recording *recording, int64_t time) {
    recording->earliest = MIN(recording->earliest, time);
    recording->latest = MAX(recording->latest, time);
}
