// One section of the page: a query, its SQL as a user would type it, and its rows.
#pragma once

#include "ext/export/export.h"

// Goes before the name of a table in a section's `columns`.
#define TABLE_MARK "$"

enum section_filters {
    UNFILTERED,
    FILTERED_REPORT, // takes the export's filters as parameters
    SOURCED_REPORT,  // likewise, and its source
    FILTERED_TABLE,  // has them as parameters or as columns
};

// SELECT `columns` FROM `from` WHERE the filters, `key` = `value` AND `condition`, then `ending`.
struct section {
    const char *view; // how page.js shows it
    const char *title, *note;
    const char *columns, *from;
    const char *const *symbols; // keeps only these functions; NULL-ended and optional
    const char *alias, *key, *value, *condition, *ending; // all optional
    enum section_filters filters;
};

// Prints a JSON object. If the query fails for lack of something in the trace, the object says why and the
// page goes on. `visit` also sees each row, and may be NULL.
bool section_write(struct exporter *exporter, const struct section *section, sql_row_visitor *visit,
                   void *state);
// Prints the start of the object, up to its rows, for a section that brings other data.
bool section_start(struct exporter *exporter, const struct section *section);
// Prints the end of the object, with the failure if the page can go on after it.
bool section_finish(struct exporter *exporter);
