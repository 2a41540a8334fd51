// Turns SQL values into tests, with SQLite's own rules for comparing across types.
#include "ext/sqlite/plan.h"

// Where a value lies among the integers: the greatest that is not above it, and whether that equals it.
struct position {
    enum { BELOW_ALL, AMONG, ABOVE_ALL, IS_NULL } region;
    int64_t floor;
    bool is_exact;
};

static const struct position null_position = {.region = IS_NULL};

static struct position position_of_real(double real) {
    if (real < -0x1p63 || real >= 0x1p63)
        return (struct position){.region = real < 0 ? BELOW_ALL : ABOVE_ALL};
    int64_t truncated = (int64_t)real;
    return (struct position){.region = AMONG,
                             .floor = truncated - ((double)truncated > real),
                             .is_exact = (double)truncated == real};
}

static struct position position_of(sqlite3_value *value) {
    sqlite3_int64 whole;
    double real;
    switch (numeric_value(value, &whole, &real)) {
    case SQLITE_NULL: return null_position;
    case SQLITE_INTEGER: return (struct position){.region = AMONG, .floor = whole, .is_exact = true};
    case SQLITE_FLOAT: return position_of_real(real);
    default: return (struct position){.region = ABOVE_ALL}; // text and blobs sort after all numbers
    }
}

static const struct window no_integers = {.since = 1, .until = 0};
static const struct window all_integers = {.since = INT64_MIN, .until = INT64_MAX};

static struct window integers_above(struct position at, bool includes_it) {
    if (at.region != AMONG)
        return at.region == BELOW_ALL ? all_integers : no_integers;
    bool steps_up = !includes_it || !at.is_exact;
    if (steps_up && at.floor == INT64_MAX)
        return no_integers;
    return (struct window){.since = at.floor + steps_up, .until = INT64_MAX};
}

static struct window integers_below(struct position at, bool includes_it) {
    if (at.region != AMONG)
        return at.region == ABOVE_ALL ? all_integers : no_integers;
    bool steps_down = !includes_it && at.is_exact;
    if (steps_down && at.floor == INT64_MIN)
        return no_integers;
    return (struct window){.since = INT64_MIN, .until = at.floor - steps_down};
}

static struct window integers_for(int op, struct position at) {
    switch (op) {
    case SQLITE_INDEX_CONSTRAINT_GT: return integers_above(at, false);
    case SQLITE_INDEX_CONSTRAINT_GE: return integers_above(at, true);
    case SQLITE_INDEX_CONSTRAINT_LT: return integers_below(at, false);
    case SQLITE_INDEX_CONSTRAINT_LE: return integers_below(at, true);
    default: return at.is_exact ? (struct window){.since = at.floor, .until = at.floor} : no_integers;
    }
}

static void make_integer_test(struct test *test, int op, struct position at) {
    bool is_null = at.region == IS_NULL;
    bool is_negated = op == SQLITE_INDEX_CONSTRAINT_ISNOT || (op == SQLITE_INDEX_CONSTRAINT_NE && !is_null);
    struct window range = integers_for(op, at);
    test->kind = is_negated ? TEST_OUTSIDE_RANGE : TEST_RANGE;
    test->accepts_null = op == (is_null ? SQLITE_INDEX_CONSTRAINT_IS : SQLITE_INDEX_CONSTRAINT_ISNOT);
    test->low = range.since;
    test->high = range.until;
}

// NULL unless the value is plain text.
static const char *keep_text(sqlite3_value *value, struct arena *arena) {
    if (sqlite3_value_type(value) != SQLITE_TEXT)
        return NULL;
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text) {
        fail_memory();
        return NULL;
    }
    return strlen(text) == (size_t)sqlite3_value_bytes(value) ? arena_text(arena, text, SIZE_MAX) : NULL;
}

// For an equality that SQLite will not check again, with something that is not plain text.
static void make_mismatched_text_test(struct test *test, sqlite3_value *value) {
    int type = sqlite3_value_type(value);
    make_integer_test(test, SQLITE_INDEX_CONSTRAINT_EQ, null_position);
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
        test->kind = TEST_TEXT_AGAINST_NUMBER;
        test->number = sqlite3_value_double(value);
    }
}

static bool make_text_test(struct test *test, const struct term *term, sqlite3_value *value,
                           struct arena *arena) {
    int op = term->operator_code;
    if (sqlite3_value_type(value) == SQLITE_NULL) {
        make_integer_test(test, op, null_position);
        return true;
    }
    intptr_t text = (intptr_t)keep_text(value, arena);
    if (!text && term->is_exact) {
        make_mismatched_text_test(test, value);
        return true;
    }
    test->kind = TEST_TEXT_RANGE;
    test->low = op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE ? 0 : text;
    test->high = op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE ? 0 : text;
    return text != 0;
}

typedef VECTOR(int64_t) member_vector;

// False for a value that only SQLite can compare.
static bool add_member(member_vector *members, bool is_text, sqlite3_value *value, struct arena *arena) {
    if (!is_text) {
        struct position at = position_of(value);
        return !at.is_exact || vector_push(members, at.floor);
    }
    const char *text = keep_text(value, arena);
    return text ? vector_push(members, (intptr_t)text) : sqlite3_value_type(value) == SQLITE_NULL;
}

static bool read_list(member_vector *members, bool is_text, sqlite3_value *list, struct arena *arena) {
    sqlite3_value *value;
    int status = sqlite3_vtab_in_first(list, &value);
    for (; status == SQLITE_OK; status = sqlite3_vtab_in_next(list, &value))
        if (!add_member(members, is_text, value, arena))
            return false;
    if (status == SQLITE_NOMEM)
        return fail_memory();
    return status == SQLITE_DONE || fail("cannot read an IN list: %s", sqlite3_errstr(status));
}

static bool make_set_test(struct test *test, bool is_text, sqlite3_value *list, struct arena *arena) {
    member_vector members = {0};
    int64_t *kept = NULL;
    if (read_list(&members, is_text, list, arena))
        kept = arena_allocate(arena, members.count * sizeof *kept);
    if (kept && members.count)
        memcpy(kept, members.items, members.count * sizeof *kept);
    if (kept)
        test_set_members(test, is_text, kept, members.count);
    vector_free(&members);
    return kept != NULL;
}

static enum test_shape shape_of(const struct term *term) {
    if (term->is_literal)
        return SHAPE_OTHER;
    switch (term->operator_code) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
    case SQLITE_INDEX_CONSTRAINT_IS: return SHAPE_EQUAL;
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE: return SHAPE_ABOVE;
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE: return SHAPE_BELOW;
    default: return SHAPE_OTHER;
    }
}

// False for a test that must let everything through.
static bool make_test(struct test *test, const struct term *term, bool is_text, sqlite3_value *value,
                      struct arena *arena) {
    *test = (struct test){.column = term->column, .shape = shape_of(term), .is_literal = term->is_literal};
    switch (term->operator_code) {
    case OPERATOR_IN: return make_set_test(test, is_text, value, arena);
    case SQLITE_INDEX_CONSTRAINT_ISNULL:
        make_integer_test(test, SQLITE_INDEX_CONSTRAINT_IS, null_position);
        return true;
    case SQLITE_INDEX_CONSTRAINT_ISNOTNULL:
        make_integer_test(test, SQLITE_INDEX_CONSTRAINT_ISNOT, null_position);
        return true;
    default: break;
    }
    if (is_text)
        return make_text_test(test, term, value, arena);
    make_integer_test(test, term->operator_code, position_of(value));
    return true;
}

static struct cell read_parameter(const struct column *column, sqlite3_value *value, struct arena *arena) {
    sqlite3_int64 whole;
    if (column->type == COLUMN_INTEGER)
        return WHEN(integer_argument(value, column->name, &whole), integer(whole));
    const char *given = text_argument(value, column->name);
    return text(given ? arena_text(arena, given, SIZE_MAX) : NULL);
}

// The arguments of a table that is really a function are values, and it says itself what NULL means.
static bool read_parameters(const struct parameter_plan *plan, sqlite3_value **arguments, struct arena *arena,
                            struct request *request) {
    memset(request->parameters, 0, sizeof request->parameters);
    for (unsigned left = plan->given; left; left &= left - 1) {
        size_t index = (size_t)__builtin_ctz(left);
        sqlite3_value *value = *arguments++;
        if (sqlite3_value_type(value) != SQLITE_NULL)
            request->parameters[index] = read_parameter(&request->table->columns[index], value, arena);
        else if (request->table->size != TABLE_FUNCTION && !null_leaves_out(plan, index, value))
            return false;
    }
    return !failed();
}

bool read_arguments(const struct plan *plan, sqlite3_value **arguments, bool trusts_text_lists,
                    struct arena *arena, struct request *request) {
    struct filter *filter = &request->filter;
    if (!read_parameters(&plan->parameters, arguments, arena, request))
        return false;
    arguments += __builtin_popcount(plan->parameters.given);
    filter->count = 0;
    for (size_t i = 0; i < plan->term_count; i++) {
        const struct term *term = &plan->terms[i];
        bool is_text = request->table->columns[term->column].type == COLUMN_TEXT;
        if (is_text && term->operator_code == OPERATOR_IN && !trusts_text_lists)
            continue;
        filter->count += make_test(&filter->tests[filter->count], term, is_text, arguments[i], arena);
    }
    return !failed();
}
