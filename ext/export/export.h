// One call of armtrace_export: what was asked for, and where the text goes.
#pragma once

#include "ext/query/common_filter.h"
#include "ext/query/select.h"

enum sql_type { SQL_NULL, SQL_INTEGER, SQL_REAL, SQL_TEXT };

// One value of a row that the host's SQL gave. It lasts until the next row.
struct sql_value {
    const char *name; // of its column
    enum sql_type type;
    int64_t integer;
    const char *text; // as SQLite would print it; NULL for NULL
};

struct exporter;
typedef bool sql_row_visitor(struct exporter *exporter, const struct sql_value *values, size_t count,
                             void *state);

// What an export needs from the database connection.
struct export_host {
    struct trace *(*find_trace)(struct export_host *host, const char *name);
    // Fails unless the connection may write files.
    bool (*check_unlocked)(struct export_host *host);
    bool (*each_row)(struct exporter *exporter, const char *sql, sql_row_visitor *visit, void *state);
    size_t longest_value; // in bytes
};

// The options, and the output so far.
struct exporter {
    struct export_host *host;
    const char *trace_name, *output;
    struct trace_part part;
    VECTOR(const char *) binary_names;
    bool by_thread, allows_partial;

    byte_vector text;
    bool is_binary_data;
    struct replacement *file; // NULL when the text is the result
    int64_t written;
};

// Start with a zeroed exporter that has its host, and free it whatever happens. Afterwards the result is
// `written` if `output` is set, and else `text`.
bool export_run(struct exporter *exporter, const char *format, const char *const *assignments, size_t count);
void exporter_free(struct exporter *exporter);

// `sql` is written as a report is: it may use :trace, :source, the common filters' names, and @filters(NAME).
static inline bool export_each_row(struct exporter *exporter, const char *sql, sql_row_visitor *visit,
                                   void *state) {
    return exporter->host->each_row(exporter, sql, visit, state);
}

// output.c
// Call after adding a line or so to `text`.
bool export_flush(struct exporter *exporter);
__attribute__((format(printf, 2, 3))) bool export_print(struct exporter *exporter, const char *format, ...);
// Sends what is printed to a file, or with NULL to the result, until export_close, which replaces the file
// only if `is_good`.
bool export_open(struct exporter *exporter, const char *path);
bool export_close(struct exporter *exporter, bool is_good);

// The formats.
bool write_llvm(struct exporter *exporter);
bool write_autofdo(struct exporter *exporter);
bool write_bolt(struct exporter *exporter);
bool write_lcov(struct exporter *exporter);
bool write_folded(struct exporter *exporter);
bool write_chrome(struct exporter *exporter);
bool write_pprof(struct exporter *exporter);
