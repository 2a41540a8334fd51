// What was lost or doubtful in a recording. Notes of one kind about one subject add up.
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/map.h"
#include "decoder/diagnostic/etm_notes.h"
#include "decoder/diagnostic/recording_notes.h"
#include "decoder/diagnostic/symbol_notes.h"

// Kind, severity, what `amount` counts, what happened, what to do. Where that advice suits only Linux perf,
// `.for_simpleperf = "..."` and `.for_snapshot = "..."` may follow.
#define NOTE_KINDS(X) RECORDING_NOTES(X) ETM_NOTES(X) SYMBOL_NOTES(X)

#define NOTE_ENUMERATOR(kind, ...) NOTE_##kind,
enum note_kind { NOTE_KINDS(NOTE_ENUMERATOR) };

#define NO_OFFSET UINT64_MAX

// One kind of loss or doubt about one subject.
struct note {
    enum note_kind kind;
    int32_t cpu;     // or -1
    uint64_t offset; // in the file, of the first occurrence
    uint64_t amount;
    const char *subject; // optional
};

// The words for a kind of note.
struct note_text {
    const char *kind, *severity, *unit, *message, *advice;
    const char *for_simpleperf, *for_snapshot; // in place of `advice`, if set
};

// A zeroed set of notes is empty.
struct notes {
    VECTOR(struct note *) list;
    struct map by_key;
    struct arena arena;
    uint64_t row_count; // how many rows were looked at, for the share of notes that count rows
};

const struct note_text *note_text_of(enum note_kind kind);
// Copies the subject.
bool notes_add(struct notes *notes, struct note note);
bool notes_add_all(struct notes *notes, const struct notes *others);
void notes_free(struct notes *notes);
