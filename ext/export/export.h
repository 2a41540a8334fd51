// One call of armtrace_export: what was asked for, and where the text goes.
#pragma once

#include "decoder/symbols/place.h"
#include "ext/query/table.h"
#include "ext/sqlite/inner.h"

struct exporter {
    struct session *session;
    struct trace *trace;
    const char *trace_name, *source;
    struct binary *binary; // NULL for all
    struct cell pid, since_ns, until_ns;
    byte_vector text;
    struct replacement *file; // NULL when the text is the result
    int64_t written;
};

// What a query of a table with these columns must add to obey the options.
#define IN_PROCESS "(:pid IS NULL OR pid = :pid)"
#define IN_WINDOW "(:since_ns IS NULL OR time_ns >= :since_ns) AND (:until_ns IS NULL OR time_ns < :until_ns)"

// `sql` may use :trace, :source, :binary, :pid, :since_ns and :until_ns.
sqlite3_stmt *export_prepare(const struct exporter *exporter, const char *sql);
bool export_each_row(struct exporter *exporter, const char *sql,
                     bool (*visit)(struct exporter *exporter, sqlite3_stmt *row, void *state), void *state);
// Call after adding a line or so to `text`.
bool export_flush(struct exporter *exporter);
#define export_print(exporter, ...) (bytes_format(&(exporter)->text, __VA_ARGS__) && export_flush(exporter))

// From the columns mapping_id and pc, which start at `column`.
struct place export_place(const struct exporter *exporter, sqlite3_stmt *row, int column);
// Whether it is the chosen binary, or a copy with its build id.
bool export_chose(const struct exporter *exporter, const struct binary *binary);

static inline bool export_includes(const struct exporter *exporter, struct place place) {
    return export_chose(exporter, place.mapping ? place.mapping->region.file->binary : NULL);
}

static inline bool export_reads(const struct exporter *exporter, const char *source) {
    return strcmp(exporter->source, source) == 0;
}

static inline const char *column_text(sqlite3_stmt *row, int column) {
    return (const char *)sqlite3_column_text(row, column);
}

bool write_llvm(struct exporter *exporter);
bool write_autofdo(struct exporter *exporter);
bool write_bolt(struct exporter *exporter);
bool write_lcov(struct exporter *exporter);
bool write_folded(struct exporter *exporter);
bool write_chrome(struct exporter *exporter);
