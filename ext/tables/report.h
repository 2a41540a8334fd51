// The reports of sql/, as sql/embed.awk describes them.
#pragma once

#include "decoder/base/allocate.h"

enum field_role { FIELD_REQUIRED, FIELD_PARAMETER, FIELD_COLUMN };

// A parameter or column.
struct report_field {
    const char *name, *type, *description;
    enum field_role role;
};

// `sql` is one statement, or two: the second runs if the first gives no rows, and a row from it is an error.
struct report {
    const char *name, *description;
    const struct report_field *fields; // the parameters first
    size_t field_count;
    const char *sql;
};

// Ends with a report that has no name.
extern const struct report all_reports[];

enum { MAX_REPORT_PARAMETERS = 16 };

// NULL if there is none.
const struct report *report_named(const char *name);
size_t report_parameter_count(const struct report *report);
// -1 if it has none of that name.
int report_parameter_named(const struct report *report, const char *name);
