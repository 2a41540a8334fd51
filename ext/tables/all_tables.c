#include "ext/tables/all_tables.h"

#define TABLE_ADDRESS(name) &name##_table,
const struct table *const all_tables[] = {TABLES(TABLE_ADDRESS) NULL};
