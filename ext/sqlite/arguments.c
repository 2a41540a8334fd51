// Turns SQL values into tests, with SQLite's own rules for comparing across types.
#include "ext/sqlite/plan.h"

// Where a value lies among the integers: the greatest that is not above it, and whether that equals it.
struct position {
    enum { BELOW_ALL, AMONG, ABOVE_ALL, IS_NULL } region;
    int64_t floor;
    bool is_exact;
};

static struct position position_of(sqlite3_value *value) {
    sqlite3_int64 whole;
    double real;
    switch (numeric_value(value, &whole, &real)) {
    case SQLITE_NULL: return (struct position){.region = IS_NULL};
    case SQLITE_INTEGER: return (struct position){AMONG, whole, true};
    case SQLITE_FLOAT:
        if (real < -0x1p63 || real >= 0x1p63)
            return (struct position){.region = real < 0 ? BELOW_ALL : ABOVE_ALL};
        whole = (int64_t)real;
        return (struct position){AMONG, whole - ((double)whole > real), (double)whole == real};
    default: return (struct position){.region = ABOVE_ALL}; // text and blobs sort after all numbers
    }
}

static void set_range(struct test *test, bool has_members, int64_t low, int64_t high) {
    test->low = has_members ? low : 1;
    test->high = has_members ? high : 0;
}

static void make_integer_test(struct test *test, int op, struct position at) {
    bool is_strict = op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_LT;
    bool is_negated =
        op == SQLITE_INDEX_CONSTRAINT_ISNOT || (op == SQLITE_INDEX_CONSTRAINT_NE && at.region != IS_NULL);
    test->kind = is_negated ? TEST_OUTSIDE_RANGE : TEST_RANGE;
    test->accepts_null =
        op == (at.region == IS_NULL ? SQLITE_INDEX_CONSTRAINT_IS : SQLITE_INDEX_CONSTRAINT_ISNOT);
    if (op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE) {
        bool steps_up = is_strict || !at.is_exact,
             has_members = at.region == AMONG && !(steps_up && at.floor == INT64_MAX);
        set_range(test, has_members || at.region == BELOW_ALL, has_members ? at.floor + steps_up : INT64_MIN,
                  INT64_MAX);
    } else if (op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE) {
        bool steps_down = is_strict && at.is_exact,
             has_members = at.region == AMONG && !(steps_down && at.floor == INT64_MIN);
        set_range(test, has_members || at.region == ABOVE_ALL, INT64_MIN,
                  has_members ? at.floor - steps_down : INT64_MAX);
    } else {
        set_range(test, at.is_exact, at.floor, at.floor);
    }
}

// NULL unless the value is plain text.
static const char *keep_text(sqlite3_value *value, struct arena *arena) {
    if (sqlite3_value_type(value) != SQLITE_TEXT)
        return NULL;
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text)
        fail_memory();
    return text && strlen(text) == (size_t)sqlite3_value_bytes(value) ? arena_text(arena, text, SIZE_MAX)
                                                                      : NULL;
}

static bool make_text_test(struct test *test, const struct term *term, sqlite3_value *value,
                           struct arena *arena) {
    int op = term->operator_code, type = sqlite3_value_type(value);
    if (type == SQLITE_NULL) {
        make_integer_test(test, op, (struct position){.region = IS_NULL});
        return true;
    }
    intptr_t text = (intptr_t)keep_text(value, arena);
    if (!text && term->is_exact) {
        test->kind = type == SQLITE_INTEGER || type == SQLITE_FLOAT ? TEST_TEXT_AGAINST_NUMBER : TEST_RANGE;
        test->number = test->kind == TEST_RANGE ? 0 : sqlite3_value_double(value);
        set_range(test, false, 0, 0);
        return true;
    }
    test->kind = TEST_TEXT_RANGE;
    test->low = op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE ? 0 : text;
    test->high = op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE ? 0 : text;
    return text != 0;
}

static int compare_integers(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static int compare_texts(const void *left, const void *right) {
    return compare_loosely((const char *)*(const int64_t *)left, (const char *)*(const int64_t *)right);
}

static bool make_set_test(struct test *test, bool is_text, sqlite3_value *list, struct arena *arena) {
    VECTOR(int64_t) members = {0};
    sqlite3_value *value;
    bool is_usable = true;
    int status = sqlite3_vtab_in_first(list, &value);
    for (; status == SQLITE_OK && is_usable; status = sqlite3_vtab_in_next(list, &value)) {
        struct position at = is_text ? (struct position){0} : position_of(value);
        int64_t member = is_text ? (intptr_t)keep_text(value, arena) : at.floor;
        if (is_text ? member != 0 : at.is_exact)
            is_usable = vector_push(&members, member);
        else if (is_text)
            is_usable = sqlite3_value_type(value) == SQLITE_NULL;
    }
    if (status != SQLITE_OK && status != SQLITE_DONE)
        status == SQLITE_NOMEM ? fail_memory() : fail("cannot read an IN list: %s", sqlite3_errstr(status));
    vector_sort(&members, is_text ? compare_texts : compare_integers);
    int64_t *kept = is_usable && members.count ? arena_allocate(arena, members.count * sizeof *kept) : NULL;
    test->kind = !kept ? TEST_RANGE : is_text ? TEST_TEXT_SET : TEST_SET;
    test->members = kept ? memcpy(kept, members.items, members.count * sizeof *kept) : NULL;
    test->member_count = members.count;
    set_range(test, kept, kept ? kept[0] : 0, kept ? kept[members.count - 1] : 0);
    vector_free(&members);
    return is_usable;
}

static enum test_shape shape_of(const struct term *term, bool is_text) {
    switch (term->is_literal ? OPERATOR_IN : term->operator_code) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
    case SQLITE_INDEX_CONSTRAINT_IS: return SHAPE_EQUAL;
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE: return is_text ? SHAPE_OTHER : SHAPE_ABOVE;
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE: return is_text ? SHAPE_OTHER : SHAPE_BELOW;
    default: return SHAPE_OTHER;
    }
}

// False for a test that must let everything through.
static bool make_test(struct test *test, const struct term *term, bool is_text, sqlite3_value *value,
                      struct arena *arena) {
    int op = term->operator_code;
    *test = (struct test){
        .column = term->column, .shape = shape_of(term, is_text), .is_literal = term->is_literal};
    if (op == OPERATOR_IN)
        return make_set_test(test, is_text, value, arena);
    if (op == SQLITE_INDEX_CONSTRAINT_ISNULL || op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL)
        make_integer_test(test,
                          op == SQLITE_INDEX_CONSTRAINT_ISNULL ? SQLITE_INDEX_CONSTRAINT_IS
                                                               : SQLITE_INDEX_CONSTRAINT_ISNOT,
                          (struct position){.region = IS_NULL});
    else if (is_text)
        return make_text_test(test, term, value, arena);
    else
        make_integer_test(test, op, position_of(value));
    return true;
}

static struct cell read_parameter(const struct column *column, sqlite3_value *value, struct arena *arena) {
    sqlite3_int64 whole;
    if (sqlite3_value_type(value) == SQLITE_NULL)
        return NO_VALUE;
    if (column->type == COLUMN_INTEGER)
        return WHEN(integer_argument(value, column->name, &whole), integer(whole));
    const char *given = text_argument(value, column->name);
    return text(given ? arena_text(arena, given, SIZE_MAX) : NULL);
}

bool read_arguments(const struct plan *plan, sqlite3_value **arguments, struct arena *arena,
                    struct cell *parameters, struct filter *filter) {
    memset(parameters, 0, MAX_PARAMETERS * sizeof *parameters);
    filter->count = 0;
    for (size_t i = 0; i < plan->term_count; i++) {
        const struct term *term = &plan->terms[i];
        const struct column *column = &filter->table->columns[term->column];
        if (column->flags & PARAMETER)
            parameters[term->column] = read_parameter(column, arguments[i], arena);
        else
            filter->count += make_test(&filter->tests[filter->count], term, column->type == COLUMN_TEXT,
                                       arguments[i], arena);
    }
    return !failed();
}
