// The hidden columns that take arguments, in tables and reports alike. They are a table's first columns.
#pragma once

#include "ext/sqlite/api.h"

// Each is a set of parameters, with a bit for each.
struct parameter_plan {
    unsigned given;      // their values are xFilter's first arguments, in order
    unsigned positional; // given as in t(a, b), as far as can be told
    unsigned literal;
    unsigned used_but_not_given; // which would silently read the default
};

// For a plan that can only fail with advice, so that SQLite takes any other.
#define COST_OF_A_MISUSE 1e30

// Claims the constraints that set the parameters. SQLITE_CONSTRAINT if this plan cannot use one of them.
int plan_parameters(sqlite3_index_info *info, size_t parameter_count, struct parameter_plan *plan);

// A NULL that is typed or bound in a list of arguments leaves that one out. Any other is a comparison with
// NULL, which no row passes.
bool null_leaves_out(const struct parameter_plan *plan, size_t parameter, sqlite3_value *null);
