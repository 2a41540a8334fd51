#include "ext/registry.h"
#include "ext/tables/common.h"

// These are in ext/reports.
#define REPORT_TABLES(X) X(mapped_instruction) X(armtrace_schema)
REPORT_TABLES(DECLARE_TABLE)

#define TABLE_ADDRESS(name) &name##_table,
const struct table *const all_tables[] = {TABLES(TABLE_ADDRESS) REPORT_TABLES(TABLE_ADDRESS) NULL};
