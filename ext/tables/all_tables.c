#include "ext/tables/all_tables.h"

#define TABLE_ADDRESS(name) &name##_table,
const struct table *const all_tables[] = {SUMMARY_TABLES(TABLE_ADDRESS) TABLES(TABLE_ADDRESS) NULL};

const struct table *table_named(const char *name) {
    const struct table *const *table = all_tables;
    while (*table && strcmp((*table)->name, name) != 0)
        table++;
    return *table;
}

const struct table *summary_of(const struct source *source) {
    const struct table *const *table = all_tables;
    while (*table && !((*table)->is_summary && (*table)->source == source))
        table++;
    return *table;
}
