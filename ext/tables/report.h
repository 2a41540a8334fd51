// The reports of sql/, as sql/embed.awk describes them.
#pragma once

#include "decoder/base/allocate.h"

enum field_role { FIELD_REQUIRED, FIELD_PARAMETER, FIELD_COLUMN };

struct report_field {
    const char *name, *type, *description;
    enum field_role role;
};

struct report {
    const char *name, *description;
    const struct report_field *fields; // the parameters first
    size_t field_count;
    const char *sql;
};

// Ends with a report that has no name.
extern const struct report all_reports[];
