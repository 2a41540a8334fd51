// What a query asks of a table.
#pragma once

#include "ext/query/filter.h"

enum scan_order { ORDER_BY_ID, ORDER_BY_TIME };

// It outlives the row source that serves it.
struct request {
    const struct table *table;
    struct trace *trace;
    struct cell parameters[MAX_PARAMETERS]; // by column
    struct filter filter;
    uint64_t used; // a bit for each column; the last stands for all from there on
    unsigned wants;
    enum scan_order order;
    bool descending;
    bool is_counted;           // its rows will only be added up, as those of a summary are
    struct batch_cache *cache; // set in joins
};

// For all rows and no columns yet.
void request_start(struct request *request, struct trace *trace, const struct table *table);

static inline bool request_uses(const struct request *request, size_t column) {
    return request->used >> MIN(column, LAST_USED_BIT) & 1;
}

// The rest take a column's name, and fail if the table has none such.
const struct column *request_use(struct request *request, const char *name);
// Sets a parameter, or keeps the rows in which a column has the value. Does nothing for an absent one.
bool request_equal(struct request *request, const char *name, struct cell value);
// Keeps the rows in which an integer or text column has one of the values, which must outlive the request.
bool request_among(struct request *request, const char *name, int64_t *values, size_t count);
// Leaves out the rows in which an integer column has one of the values.
bool request_except(struct request *request, const char *name, int64_t *values, size_t count);
// Keeps the rows from `since` on and before `until`. Either may be absent.
bool request_window(struct request *request, struct cell since, struct cell until);

// Absent if it was not given, or if the table has no such parameter.
struct cell request_parameter(const struct request *request, const char *name);
// Of the parameters' values; 0 if there are none.
uint64_t request_hash(const struct request *request);
// Works out what decoding must provide, once the columns and parameters are set.
bool request_settle(struct request *request);
// Decodes a piece as the request needs it.
struct batch *request_decode(const struct request *request, const struct stream *stream, size_t piece);
