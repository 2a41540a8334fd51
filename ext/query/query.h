// One run of a plan: chooses between a scan, cached batches and an index, and sorts if the plan promised to.
#pragma once

#include "ext/query/join_state.h"

enum { MAX_ORDER_KEYS = 16, MOST_SORTED_COLUMNS = 24 };

enum delivery {
    DELIVER_ANY,
    DELIVER_BY_ID,
    DELIVER_BY_TIME,
    DELIVER_SORTED, // distinct tuples with their counts, replayed in order
};

// The order in which rows have been promised.
struct ordering {
    enum delivery delivery;
    size_t count;
    struct order_key {
        int column;
        bool descending;
    } keys[MAX_ORDER_KEYS];
};

// Tuples leave out what the consumer is unlikely to ask for. If it does ask, the query runs again with that
// added as the last sort keys, which leaves the order as it was.
enum late_keys { LATE_FILTERED_COLUMNS, LATE_ROW_KEY };

// A request, and how it is to be served. It must not move while its row source lives.
struct query {
    struct request request;
    struct ordering ordering;
    struct join_state *join; // NULL if the plan runs only once
    enum late_keys late_keys[2];
    size_t late_key_count;
    struct tuple_view view;
};

// Starts a new run, once the request is filled in.
bool query_begin(struct query *query);
// May be called again in the same run, after the row source before has been freed.
struct row_source *query_source(struct query *query);
