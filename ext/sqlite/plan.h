// What xBestIndex decided, as it travels to xFilter in idxStr. In EXPLAIN QUERY PLAN it reads like
// "sorted used:41 by:6 test:4:8:1:1": the delivery, colUsed in hex, each sort key's column (with "-" for
// descending), and each argument's column, SQLite operator, and whether it is a literal and exact.
#pragma once

#include "ext/query/filter.h"
#include "ext/sqlite/api.h"

enum delivery {
    DELIVER_ANY,
    DELIVER_BY_ID,
    DELIVER_BY_TIME,
    DELIVER_SORTED,  // distinct tuples with their counts, replayed in order
    DELIVER_UNBOUND, // a parameter is used without "=": fail with advice
};

// SQLite has no operator of its own for an IN list that comes whole.
enum {
    OPERATOR_IN = 0,
    MAX_ORDER_KEYS = 16,
    MAX_TERMS = MAX_TESTS + MAX_PARAMETERS,
    MOST_SORTED_COLUMNS = 24
};

struct term {
    int column, operator_code;
    bool is_literal, is_exact; // exact: SQLite does not test it again
};

struct plan {
    enum delivery delivery;
    uint64_t used;
    size_t order_count, term_count;
    struct {
        int column;
        bool descending;
    } order[MAX_ORDER_KEYS];
    struct term terms[MAX_TERMS];
};

// plan.c
int plan_query(const struct table *table, sqlite3_index_info *info);
void plan_parse(const char *text, struct plan *plan);
// Used columns that are probably only filtered on, and would keep every tuple distinct.
uint64_t plan_filter_only_columns(const struct table *table, const struct plan *plan);

// arguments.c: turns xFilter's arguments into parameters and tests, whose texts and lists go in `arena`.
bool read_arguments(const struct plan *plan, sqlite3_value **arguments, struct arena *arena,
                    struct cell *parameters, struct filter *filter);
