// What xBestIndex decided, as it travels to xFilter in idxStr. In EXPLAIN QUERY PLAN it reads like
// "sorted used:41 given:1:1:1:0 by:6:0 test:4:8:1:1": the delivery; colUsed and the parameter_plan, in hex;
// each sort key's column and whether it descends; and each term.
#pragma once

#include "ext/query/query.h"
#include "ext/sqlite/parameters.h"

// SQLite has no operator of its own for an IN list that comes whole.
enum { OPERATOR_IN = 0 };

// A constraint on an ordinary column, whose value is one of xFilter's arguments.
struct term {
    int column, operator_code;
    bool is_literal;
    bool is_exact; // SQLite does not test it again
};

// The terms' arguments follow the parameters'.
struct plan {
    struct parameter_plan parameters;
    uint64_t used;
    struct ordering ordering;
    size_t term_count;
    struct term terms[MAX_TESTS];
};

// plan.c
int plan_query(const struct table *table, sqlite3_index_info *info);

// plan_text.c. The text is SQLite's to free; NULL without memory.
char *plan_format(const struct plan *plan);
void plan_parse(const char *text, struct plan *plan);

// arguments.c: turns xFilter's arguments into the request's parameters and tests, whose texts and lists go in
// `arena`. False, without failure, when they rule out every row.
bool read_arguments(const struct plan *plan, sqlite3_value **arguments, bool trusts_text_lists,
                    struct arena *arena, struct request *request);
