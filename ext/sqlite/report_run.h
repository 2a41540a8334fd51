// One run of a report with some arguments. It keeps the rows that it has given, so that a join or a subquery
// can go through them again, or look them up, without reading the trace again.
#pragma once

#include "ext/query/cells.h"
#include "ext/sqlite/session.h"
#include "ext/tables/report.h"

// A value of a row. Text lives as long as the run.
struct report_value {
    int type; // SQLite's
    union {
        int64_t integer;
        double real;
        const char *text;
    };
};

// `arguments` has a cell for each parameter. NULL on failure.
struct report_run *report_run_start(struct session *session, const struct report *report,
                                    const struct cell *arguments);
void report_run_free(struct report_run *run);

// The values of a row, numbered from 0, until the next call. NULL past the last, and on failure.
const struct report_value *report_run_row(struct report_run *run, size_t row);
bool report_run_is_complete(const struct report_run *run);
// Roughly, in bytes.
size_t report_run_size(const struct report_run *run);

#define NO_REPORT_ROW SIZE_MAX
// Rows that may have `value` in a column: the first, and the one after a row. They come in order.
size_t report_run_first_like(struct report_run *run, size_t column, struct report_value value);
size_t report_run_next_like(const struct report_run *run, size_t row);
