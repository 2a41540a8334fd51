#include "ext/query/request.h"

void request_start(struct request *request, struct trace *trace, const struct table *table) {
    *request =
        (struct request){.table = table, .trace = trace, .filter.reader.table = table, .wants = table->rows};
}

const struct column *request_use(struct request *request, const char *name) {
    int index = table_column_named(request->table, name);
    if (index < 0) {
        fail("%s has no column %s", request->table->name, name);
        return NULL;
    }
    request->used |= 1ULL << MIN(index, LAST_USED_BIT);
    return &request->table->columns[index];
}

// A test on the column that has no values yet.
static bool start_test(struct request *request, const struct column *column, struct test *test) {
    *test = (struct test){.column = (int)(column - request->table->columns), .is_literal = true};
    return column_is_comparable(column) ||
           fail("%s cannot be filtered by %s here", request->table->name, column->name);
}

bool request_equal(struct request *request, const char *name, struct cell value) {
    if (!value.present)
        return true;
    const struct column *column = request_use(request, name);
    if (column && column->flags & PARAMETER) {
        request->parameters[column - request->table->columns] = value;
        return true;
    }
    struct test test;
    if (!column || !start_test(request, column, &test))
        return false;
    test.kind = column->type == COLUMN_TEXT ? TEST_TEXT_RANGE : TEST_RANGE;
    test.low = test.high = value.value;
    return filter_add(&request->filter, test);
}

bool request_among(struct request *request, const char *name, int64_t *values, size_t count) {
    const struct column *column = request_use(request, name);
    struct test test;
    if (!column || !start_test(request, column, &test))
        return false;
    test_set_members(&test, column->type == COLUMN_TEXT, values, count);
    return filter_add(&request->filter, test);
}

bool request_except(struct request *request, const char *name, int64_t *values, size_t count) {
    if (count == 0 || !request_among(request, name, values, count))
        return !failed();
    struct test *test = &request->filter.tests[request->filter.count - 1];
    test->kind = TEST_OUTSIDE_SET;
    test->accepts_null = true;
    return true;
}

bool request_window(struct request *request, struct cell since, struct cell until) {
    if (!since.present && !until.present)
        return true;
    if (table_column_named(request->table, "since_ns") >= 0)
        return request_equal(request, "since_ns", since) && request_equal(request, "until_ns", until);
    const struct column *column = request_use(request, "time_ns");
    struct test test;
    if (!column || !start_test(request, column, &test))
        return false;
    const int64_t earliest = INT64_MIN + 1; // the least integer stands for NULL
    test.low = since.present ? MAX(since.value, earliest) : earliest;
    test.high = until.present ? MAX(until.value, earliest) - 1 : INT64_MAX;
    return filter_add(&request->filter, test);
}

struct cell request_parameter(const struct request *request, const char *name) {
    int index = table_column_named(request->table, name);
    return WHEN(index >= 0 && request->table->columns[index].flags & PARAMETER, request->parameters[index]);
}

uint64_t request_hash(const struct request *request) {
    uint64_t hash = 0;
    for (size_t i = 0; i < MAX_PARAMETERS; i++) {
        struct cell argument = request->parameters[i];
        if (!argument.present)
            continue;
        bool is_text = request->table->columns[i].type == COLUMN_TEXT;
        hash = hash_mix(hash + i, is_text ? hash_text(cell_text(argument)) : (uint64_t)argument.value);
    }
    return hash;
}

static bool settle_bucket(struct request *request) {
    int width = table_column_with(request->table, IS_BUCKET_WIDTH);
    if (width < 0)
        return true;
    struct cell given = request->parameters[width];
    if (given.present && given.value <= 0)
        return fail("bucket_ns must be at least 1");
    if (!given.present && request_uses(request, (size_t)table_column_with(request->table, IS_BUCKET)))
        return fail("bucket needs a width in nanoseconds, as in WHERE bucket_ns = 10000000");
    request->filter.reader.bucket_ns = given.value;
    return true;
}

bool request_settle(struct request *request) {
    const struct table *table = request->table;
    unsigned flags = 0;
    for (uint64_t left = request->used; left; left &= left - 1) {
        size_t index = (size_t)__builtin_ctzll(left);
        if (index < table->column_count)
            flags |= table->columns[index].flags;
    }
    request->wants = table->rows;
    if (flags & NEEDS_TIME)
        request->wants |= WANT_TIME;
    if (flags & NEEDS_STACKS)
        request->wants |= WANT_STACKS;
    return settle_bucket(request);
}

struct batch *request_decode(const struct request *request, const struct stream *stream, size_t piece) {
    unsigned wants = request->wants | (request->cache ? WANT_TO_KEEP : 0);
    return stream->source->decode(stream, piece, wants);
}
