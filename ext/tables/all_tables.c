#include "ext/registry.h"
#include "ext/tables/common.h"

// These two are in ext/reports.
DECLARE_TABLE(mapped_instruction)
DECLARE_TABLE(armtrace_schema)

#define TABLE_ADDRESS(name) &name##_table,
const struct table *const all_tables[] = {TABLES(TABLE_ADDRESS) TABLE_ADDRESS(mapped_instruction)
                                              TABLE_ADDRESS(armtrace_schema) NULL};
