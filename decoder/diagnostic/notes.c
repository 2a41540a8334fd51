#include "decoder/diagnostic/notes.h"

#include "decoder/base/printable.h"

#include <stdio.h>

#define NOTE_TEXT(name, level, counted, what, ...)                                                           \
    {.kind = #name, .severity = #level, .unit = (counted), .message = (what), .advice = __VA_ARGS__},
static const struct note_text texts[] = {NOTE_KINDS(NOTE_TEXT)};

enum { MAX_NOTES_WITH_SUBJECTS = 10000 };

const struct note_text *note_text_of(enum note_kind kind) {
    return &texts[kind];
}

static bool is_same_note(const void *object, const void *wanted) {
    const struct note *a = object, *b = wanted;
    return a->kind == b->kind && a->cpu == b->cpu && strcmp(a->subject, b->subject) == 0;
}

bool notes_add(struct notes *notes, struct note note) {
    char subject[512] = "";
    if (notes->list.count >= MAX_NOTES_WITH_SUBJECTS)
        note.cpu = -1;
    else if (note.subject)
        snprintf(subject, sizeof subject, "%s", note.subject);
    make_printable(subject);
    note.subject = subject;

    uint64_t key = hash_mix(hash_text(subject), (uint64_t)note.kind << 32 | (uint32_t)note.cpu);
    struct note *kept = map_find(&notes->by_key, &key, is_same_note, &note);
    if (kept) {
        kept->amount += note.amount;
        kept->offset = MIN(kept->offset, note.offset);
        return true;
    }
    kept = ARENA_NEW(&notes->arena, struct note);
    if (!kept)
        return false;
    *kept = note;
    kept->subject = arena_text(&notes->arena, subject, sizeof subject);
    return kept->subject && map_put(&notes->by_key, key, kept) && vector_push(&notes->list, kept);
}

bool notes_add_all(struct notes *notes, const struct notes *others) {
    notes->row_count += others->row_count;
    FOR_EACH (note, &others->list)
        if (!notes_add(notes, **note))
            return false;
    return true;
}

void notes_free(struct notes *notes) {
    vector_free(&notes->list);
    map_free(&notes->by_key);
    arena_free(&notes->arena);
    notes->row_count = 0;
}
