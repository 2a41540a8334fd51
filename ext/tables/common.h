// The columns that many tables share.
#pragma once

#include "decoder/symbols/lines.h"
#include "ext/query/list_source.h"
#include "ext/tables/all_tables.h"

// In a table that takes one recording a step, the current rows' recording.
#define INPUT                                                                                                \
    (((struct list_batch *)batch)->request->trace->inputs.items[((struct list_batch *)batch)->step - 1])

static inline struct cell flag(bool value) {
    return integer(value);
}

// An open bound stays the smallest or largest integer; so does any, where records have no times.
static inline struct cell lifetime_bound(const struct recording *recording, int64_t moment, int64_t open) {
    return integer(recording->timed ? moment : open);
}

static inline struct cell pc_of(struct place place) {
    return integer_if(place.known, (int64_t)place.pc);
}

static inline struct cell symbol_of(struct place place) {
    return text(location_symbol_name(place_location(place)));
}

static inline struct cell offset_in_symbol(struct location location) {
    const struct symbol *symbol = location_symbol(location);
    return WHEN(symbol, word(location.address - symbol->address));
}

static inline struct cell binary_of(struct place place) {
    return WHEN(place.mapping, text(place.mapping->region.file->path));
}

static inline struct cell elf_address_of(struct place place) {
    struct location location = place_location(place);
    return WHEN(location.binary && location.binary->file->kind != FILE_JIT, word(location.address));
}

static inline struct cell file_of_line(const struct line_row *line) {
    return WHEN(line, text(line->file));
}

static inline struct cell number_of_line(const struct line_row *line) {
    return WHEN(line && line->line, integer(line->line));
}

static inline struct cell mapping_id_of(struct place place) {
    return WHEN(place.mapping, integer(place.mapping->id));
}

// clang-format off
#define FILE_COLUMN(X, recording) \
    X(file, TEXT, FOLDABLE | IS_FILE, text((recording)->path), "the recording's path")

#define STREAM_COLUMN(X, number) \
    X(stream, INTEGER, FOLDABLE | IS_STREAM, known(number), "one CPU's or one thread's trace")

#define BUFFER_COLUMN(X, stream) \
    X(buffer, TEXT, FOLDABLE | IS_BUFFER, text((stream)->buffer), "in a snapshot, the trace buffer's name")

#define WHO_COLUMNS(X, who, time) \
    STREAM_COLUMN(X, (who)->stream_number) \
    X(time_ns, INTEGER, VARIED | JOINED_ON | NEEDS_TIME | IS_TIME, time, "time on the recording's clock") \
    X(cpu, INTEGER, FOLDABLE | JOINED_ON | IS_CPU, known((who)->cpu), "CPU number") \
    X(pid, INTEGER, FOLDABLE, known((who)->pid), "process") \
    X(tid, INTEGER, FOLDABLE | IS_TID, known((who)->tid), "thread") \
    X(comm, TEXT, FOLDABLE, text((who)->comm), "the thread's name at that time") \
    X(el, INTEGER, FOLDABLE, known((who)->el), "exception level")

// What a counted table keeps of a place; see counted_place.
#define PLACE_KEYS(X, prefix, place) \
    X(prefix##mapping_id, INTEGER, FOLDABLE | JOINED_ON, mapping_id_of(place), "") \
    X(prefix##pc, INTEGER, FOLDABLE, pc_of(place), "")

// `prefix` is empty, from_ or to_.
#define WHERE_COLUMNS(X, prefix, place) \
    X(prefix##pc, INTEGER, FOLDABLE | JOINED_ON, pc_of(place), "run-time address") \
    X(prefix##symbol, TEXT, FOLDABLE | JOINED_ON, symbol_of(place), "function, demangled") \
    X(prefix##symbol_offset, INTEGER, FOLDABLE, offset_in_symbol(place_location(place)), \
      "bytes from the symbol's start") \
    X(prefix##binary, TEXT, FOLDABLE, binary_of(place), "the mapped file's recorded path") \
    X(prefix##elf_address, INTEGER, FOLDABLE, elf_address_of(place), "address in the binary, as linked") \
    X(prefix##source_file, TEXT, FOLDABLE, file_of_line(location_line(place_location(place))), \
      "source file, of the innermost inlined function") \
    X(prefix##source_line, INTEGER, FOLDABLE, number_of_line(location_line(place_location(place))), \
      "line in that file") \
    X(prefix##mapping_id, INTEGER, FOLDABLE | JOINED_ON, mapping_id_of(place), "joins with mapping.id")
// clang-format on
