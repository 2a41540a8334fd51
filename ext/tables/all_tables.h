// Every table, in the order in which the documentation lists them.
#pragma once

#include "ext/query/table.h"
#include "ext/tables/etm_tables.h"
#include "ext/tables/sample_tables.h"

#define SPE_TABLES(X) X(spe_record) X(spe_hotspot) X(spe_packet) X(type_member)

// clang-format off
#define CONTEXT_TABLES(X) \
    X(etm_hotspot) X(branch_list) X(call_tree) X(mapping) X(symbol) X(binary) X(line) X(inline_frame) X(armtrace_symbolize) X(mapped_instruction) \
    X(thread) X(cpu) X(context_switch) X(trace_info) X(diagnostic) X(armtrace_schema)
// clang-format on

#define TABLES(X) SPE_TABLES(X) ETM_TABLES(X) SAMPLE_TABLES(X) CONTEXT_TABLES(X)

// These complete their descriptions when the extension loads.
#define SUMMARY_TABLES(X) X(spe_summary) X(etm_summary) X(sample_summary)

#define DECLARE_SUMMARY(name) extern struct table name##_table;
SUMMARY_TABLES(DECLARE_SUMMARY)

#define DECLARE_TABLE(name) extern const struct table name##_table;
TABLES(DECLARE_TABLE)

// NULL-ended.
extern const struct table *const all_tables[];

// NULL if there is none.
const struct table *table_named(const char *name);
const struct table *summary_of(const struct source *source);
