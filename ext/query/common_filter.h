// The filters that reports and exports share, and how each applies to a table.
#pragma once

#include "ext/query/request.h"

enum common_filter {
    FILTER_SINCE,
    FILTER_UNTIL,
    FILTER_PID,
    FILTER_TID,
    FILTER_COMM,
    FILTER_CPU,
    FILTER_BINARY,
    FILTER_EVENT,
    FILTER_COUNT
};

// A table takes a filter as a parameter of that name if it has one, and else as a test on the column.
struct common_filter_form {
    const char *parameter, *column;
    const char *comparison; // in SQL
    enum column_type type;
};

extern const struct common_filter_form common_filters[FILTER_COUNT];

// The recorded paths of some binaries, as the values of a text test.
typedef VECTOR(int64_t) path_vector;

// Whether `text` is `name`, or matches it as a pattern with `*`.
bool is_called(const char *text, const char *name);
// By its path, base name or build id.
bool file_is_called(const struct mapped_file *file, const char *name);
// Copies with the same build id count too. Fails if there is none.
bool add_binaries_named(const struct trace *trace, const char *name, path_vector *paths);
// The column that a filter tests in a table; NULL if it has none.
const char *filtered_column(const struct table *table, enum common_filter filter);

// For a table that applies the filters itself, through trace_part_from_parameters.
// clang-format off
#define PART_PARAMETERS \
    TRACE_PARAMETER, \
    PARAMETER_COLUMN(since_ns, INTEGER, "count only from this time on"), \
    PARAMETER_COLUMN(until_ns, INTEGER, "count only before this time"), \
    PARAMETER_COLUMN(only_pid, INTEGER, "count only this process"), \
    PARAMETER_COLUMN(only_tid, INTEGER, "count only this thread"), \
    PARAMETER_COLUMN(only_comm, TEXT, "count only threads of this name"), \
    PARAMETER_COLUMN(only_cpu, INTEGER, "count only this CPU"), \
    PARAMETER_COLUMN(only_binary, TEXT, "count only what ran in this binary")
// clang-format on

// A part of a trace, as the common filters choose it.
struct trace_part {
    struct trace *trace;
    const struct source *source;
    struct cell filters[FILTER_COUNT];
    path_vector binaries; // stands for FILTER_BINARY; empty for all
    VECTOR(int64_t) excluded_pids;
};

// Starts a request for the table's rows in that part, whatever their binary.
bool request_part_of_any_binary(struct request *request, const struct trace_part *part,
                                const struct table *table);
bool request_part(struct request *request, const struct trace_part *part, const struct table *table);
// For a table that has the filters, and perhaps `source`, as parameters. Free the part even after a failure.
bool trace_part_from_parameters(struct trace_part *part, const struct request *request);
void trace_part_free(struct trace_part *part);
