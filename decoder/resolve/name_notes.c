#include "decoder/resolve/name_notes.h"

// Rows so far that have the same note. Adding a note is costly, and neighbouring rows mostly share one.
struct row_count {
    const struct mapped_file *file; // NULL where nothing was mapped
    enum note_kind kind;
    uint64_t rows;
};

static enum note_kind why_nameless(struct binary *binary) {
    bool has_file = binary->image.file || binary->file->dump;
    switch (binary->file->kind) {
    case FILE_JIT: return NOTE_no_jit_names;
    case FILE_KERNEL:
    case FILE_MODULE: return binary->symbols.symbols.count ? NOTE_no_symbol : NOTE_no_kernel_names;
    case FILE_VDSO: return has_file ? NOTE_no_symbol : NOTE_missing_vdso;
    case FILE_NONE: return NOTE_unmapped_address;
    default:
        if (has_file)
            return NOTE_no_symbol;
        return binary_rejections(binary) ? NOTE_rejected_binary : NOTE_missing_binary;
    }
}

// False for a place that is well named.
static bool find_note(struct place place, enum note_kind *kind) {
    *kind = NOTE_unmapped_address;
    if (!place.mapping)
        return true;
    struct binary *binary = place.mapping->region.file->binary;
    if (location_symbol(place_location(place))) {
        *kind = NOTE_unverified_binary;
        return binary_is_unverified(binary);
    }
    if (!binary_load_symbols(binary))
        return false;
    *kind = why_nameless(binary);
    return true;
}

static bool add_note(struct notes *notes, struct row_count count) {
    struct note note = {.kind = count.kind,
                        .cpu = UNKNOWN_ID,
                        .offset = NO_OFFSET,
                        .amount = count.rows,
                        .subject = count.file ? count.file->path : NULL};
    return !count.rows || notes_add(notes, note);
}

bool note_names(const struct source *source, struct batch *batch) {
    struct row_count counts[16] = {0};
    for (size_t row = 0; row < batch->count; row++) {
        struct place place = source->place_of(batch, row);
        enum note_kind kind;
        batch->notes.row_count += place.known;
        if (!place.known || !find_note(place, &kind))
            continue;
        const struct mapped_file *file = place.mapping ? place.mapping->region.file : NULL;
        struct row_count *count = &counts[hash_mix(kind, (uintptr_t)file) % COUNT_OF(counts)];
        if (count->file != file || count->kind != kind) {
            // The first row is noted at once, so that the notes are in the order of the rows.
            struct row_count first = {.file = file, .kind = kind, .rows = 1};
            if (!add_note(&batch->notes, *count) || !add_note(&batch->notes, first))
                return false;
            *count = (struct row_count){.file = file, .kind = kind};
        } else {
            count->rows++;
        }
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        add_note(&batch->notes, counts[i]);
    return !failed();
}
