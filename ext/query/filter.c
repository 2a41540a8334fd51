#include "ext/query/filter.h"

int table_column_with(const struct table *table, unsigned flag) {
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].flags & flag)
            return (int)i;
    return -1;
}

void part_read(const struct table *table, const struct part *part, int column, const uint32_t *rows,
               size_t count, struct cell *cells) {
    const struct column *described =
        (size_t)column < table->column_count ? &table->columns[column] : table->carrier;
    if (!part->view) {
        described->read_many(part->batch, rows, count, cells);
        return;
    }
    bool is_derived = part->view->key_of[column] < 0;
    size_t key = (size_t)part->view->key_of[is_derived ? table->column_count : (size_t)column];
    for (size_t i = 0; i < count; i++) {
        cells[i] = tuple_key(batch_tuple(part->batch, rows[i]), key);
        if (is_derived)
            cells[i] = described->derive(cells[i]);
    }
}

static int fold_case(unsigned char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter;
}

// Equal under any built-in collation. SQLite does not reveal one that an IN's subquery brings.
int compare_loosely(const char *a, const char *b) {
    while (*a && fold_case((unsigned char)*a) == fold_case((unsigned char)*b))
        a++, b++;
    bool a_ends = !a[strspn(a, " ")], b_ends = !b[strspn(b, " ")];
    return a_ends || b_ends ? b_ends - a_ends : fold_case((unsigned char)*a) - fold_case((unsigned char)*b);
}

static bool is_member(const struct test *test, struct cell cell) {
    const int64_t *members = test->members;
    if (test->kind == TEST_SET) {
        size_t at = PARTITION_POINT(i, 0, test->member_count, members[i] < cell.value);
        return at < test->member_count && members[at] == cell.value;
    }
    size_t at = PARTITION_POINT(i, 0, test->member_count,
                                compare_loosely((const char *)members[i], cell_text(cell)) < 0);
    return at < test->member_count && compare_loosely((const char *)members[at], cell_text(cell)) == 0;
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
    return strtod(name, &end) == number && end > name && !end[strspn(end, " ")] &&
           fail("the name '%s' may or may not equal a number; CAST the number to TEXT", name);
}

bool test_accepts(const struct test *test, struct cell cell) {
    if (!cell.present)
        return test->accepts_null;
    switch (test->kind) {
    case TEST_RANGE: return cell.value >= test->low && cell.value <= test->high;
    case TEST_OUTSIDE_RANGE: return cell.value < test->low || cell.value > test->high;
    case TEST_TEXT_RANGE: return is_in_text_range(test, cell_text(cell));
    case TEST_TEXT_AGAINST_NUMBER: return refuse_if_equal(cell_text(cell), test->number);
    default: return is_member(test, cell);
    }
}

bool filter_accepts(const struct filter *filter, int column, struct cell cell) {
    for (size_t i = 0; i < filter->count; i++)
        if (filter->tests[i].column == column && !test_accepts(&filter->tests[i], cell))
            return false;
    return true;
}

unsigned filter_shapes(const struct filter *filter, int column) {
    unsigned shapes = 0;
    for (size_t i = 0; i < filter->count; i++)
        shapes |= filter->tests[i].column == column ? filter->tests[i].shape : 0;
    return shapes;
}

bool filter_bounds(const struct filter *filter, int column, struct window *bounds) {
    *bounds = (struct window){INT64_MIN, INT64_MAX};
    for (const struct test *test = filter->tests; test < filter->tests + filter->count; test++)
        if (test->column == column && (test->kind == TEST_RANGE || test->kind == TEST_SET) &&
            !test->accepts_null)
            *bounds = (struct window){MAX(bounds->since, test->low), MIN(bounds->until, test->high)};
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

size_t filter_part(const struct filter *filter, const struct part *part, uint32_t *passed) {
    size_t total = 0;
    for (size_t at = part->first; at < part->end; at += ROWS_AT_A_TIME) {
        struct cell cells[ROWS_AT_A_TIME];
        uint32_t *rows = passed + total;
        size_t count = MIN(part->end - at, ROWS_AT_A_TIME);
        for (size_t i = 0; i < count; i++)
            rows[i] = (uint32_t)part_row(part, at + i);
        for (const struct test *test = filter->tests; count && test < filter->tests + filter->count; test++) {
            part_read(filter->table, part, test->column, rows, count, cells);
            count = (test->kind == TEST_RANGE && !test->accepts_null ? keep_in_range : keep_accepted)(
                test, cells, rows, count);
        }
        total += count;
    }
    return total;
}
