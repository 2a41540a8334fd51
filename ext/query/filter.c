#include "ext/query/filter.h"

static int compare_integers(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static int compare_texts(const void *left, const void *right) {
    return strcmp((const char *)*(const int64_t *)left, (const char *)*(const int64_t *)right);
}

void test_set_members(struct test *test, bool is_text, int64_t *members, size_t count) {
    if (count == 0) {
        test->kind = TEST_RANGE;
        test->low = 1;
        test->high = 0;
        return;
    }
    qsort(members, count, sizeof *members, is_text ? compare_texts : compare_integers);
    test->kind = is_text ? TEST_TEXT_SET : TEST_SET;
    test->members = members;
    test->member_count = count;
    test->low = members[0];
    test->high = members[count - 1];
}

uint64_t test_hash(const struct test *test) {
    uint64_t hash = hash_mix(hash_mix(test->kind, test->accepts_null), (uint64_t)test->low);
    hash = hash_mix(hash, (uint64_t)test->high);
    return hash_bytes(hash, test->members, test->member_count * sizeof *test->members);
}

static bool is_member(const struct test *test, struct cell cell) {
    return bsearch(&cell.value, test->members, test->member_count, sizeof *test->members,
                   test->kind == TEST_TEXT_SET ? compare_texts : compare_integers);
}

// Text that looks like a number becomes one when it meets a numeric column, and then sorts before all text.
static bool is_in_text_range(const struct test *test, const char *value) {
    if (test->low != test->high && *value && strchr("0123456789+-. \t\n\v\f\r", *value))
        return true;
    return (!test->low || strcmp(value, (const char *)test->low) >= 0) &&
           (!test->high || strcmp(value, (const char *)test->high) <= 0);
}

// Whether "12" equals 12 depends on the other side's affinity, which SQLite does not reveal.
static bool refuse_if_equal(const char *name, double number) {
    char *end;
    bool spells_it = strtod(name, &end) == number && end > name && !end[strspn(end, " ")];
    if (spells_it)
        fail("the name '%s' may or may not equal a number; CAST the number to TEXT", name);
    return false;
}

bool test_accepts(const struct test *test, struct cell cell) {
    if (!cell.present)
        return test->accepts_null;
    switch (test->kind) {
    case TEST_RANGE: return cell.value >= test->low && cell.value <= test->high;
    case TEST_OUTSIDE_RANGE: return cell.value < test->low || cell.value > test->high;
    case TEST_OUTSIDE_SET: return !is_member(test, cell);
    case TEST_TEXT_RANGE: return is_in_text_range(test, cell_text(cell));
    case TEST_TEXT_AGAINST_NUMBER: return refuse_if_equal(cell_text(cell), test->number);
    default: return is_member(test, cell);
    }
}

bool filter_add(struct filter *filter, struct test test) {
    if (filter->count == MAX_TESTS)
        return fail("there are more than the limit of %d filters", MAX_TESTS);
    filter->tests[filter->count++] = test;
    return true;
}

bool filter_accepts(const struct filter *filter, int column, struct cell cell) {
    FOR_EACH_TEST (test, filter)
        if (test->column == column && !test_accepts(test, cell))
            return false;
    return true;
}

unsigned filter_shapes(const struct filter *filter, int column) {
    unsigned shapes = 0;
    FOR_EACH_TEST (test, filter)
        if (test->column == column)
            shapes |= test->shape;
    return shapes;
}

bool filter_bounds(const struct filter *filter, int column, struct window *bounds) {
    *bounds = (struct window){.since = INT64_MIN, .until = INT64_MAX};
    FOR_EACH_TEST (test, filter) {
        if (test->column != column || !(test_is_range(test) || test->kind == TEST_SET))
            continue;
        bounds->since = MAX(bounds->since, test->low);
        bounds->until = MIN(bounds->until, test->high);
    }
    return bounds->since != INT64_MIN || bounds->until != INT64_MAX;
}

static size_t keep_in_range(const struct test *test, const struct cell *cells, uint32_t *rows, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        rows[kept] = rows[i];
        kept += cells[i].present & (cells[i].value >= test->low) & (cells[i].value <= test->high);
    }
    return kept;
}

// Neighbouring rows mostly have the same text, so the verdict is reused.
static size_t keep_accepted(const struct test *test, const struct cell *cells, uint32_t *rows, size_t count) {
    size_t kept = 0;
    bool accepts = false;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || cells[i].value != cells[i - 1].value || cells[i].present != cells[i - 1].present)
            accepts = test_accepts(test, cells[i]);
        rows[kept] = rows[i];
        kept += accepts;
    }
    return kept;
}

// Returns how many of the rows are left.
static size_t apply_tests(const struct filter *filter, const struct part *part, uint32_t *rows,
                          size_t count) {
    struct cell cells[ROWS_AT_A_TIME];
    FOR_EACH_TEST (test, filter) {
        part_read(&filter->reader, part, tested_column(filter, test), rows, count, cells);
        count = test_is_range(test) ? keep_in_range(test, cells, rows, count)
                                    : keep_accepted(test, cells, rows, count);
    }
    return count;
}

size_t filter_part(const struct filter *filter, const struct part *part, uint32_t *passed) {
    size_t total = 0;
    for (size_t at = part->first; at < part->end; at += ROWS_AT_A_TIME) {
        uint32_t *rows = passed + total;
        size_t count = MIN(part->end - at, ROWS_AT_A_TIME);
        for (size_t i = 0; i < count; i++)
            rows[i] = (uint32_t)part_row(part, at + i);
        total += apply_tests(filter, part, rows, count);
    }
    return total;
}
