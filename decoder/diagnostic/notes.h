// What was lost or doubtful in a recording. Notes of one kind about one subject add up.
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/map.h"
#include "decoder/diagnostic/etm_notes.h"
#include "decoder/diagnostic/recording_notes.h"

// Kind, severity, what `amount` counts, what happened, what to do.
#define NOTE_KINDS(X) RECORDING_NOTES(X) ETM_NOTES(X)

#define NOTE_ENUMERATOR(kind, ...) NOTE_##kind,
enum note_kind { NOTE_KINDS(NOTE_ENUMERATOR) };

#define NO_OFFSET UINT64_MAX

struct note {
    enum note_kind kind;
    int32_t cpu;     // or -1
    uint64_t offset; // in the file, of the first occurrence
    uint64_t amount;
    const char *subject; // optional
};

struct note_text {
    const char *kind, *severity, *unit, *message, *advice;
};

struct notes {
    VECTOR(struct note *) list;
    struct map by_key;
    struct arena arena;
};

const struct note_text *note_text_of(enum note_kind kind);
// Copies the subject.
bool notes_add(struct notes *notes, struct note note);
bool notes_add_all(struct notes *notes, const struct notes *others);
void notes_free(struct notes *notes);
