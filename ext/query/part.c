#include "ext/query/part.h"

static int index_in(const struct column *const *columns, size_t count, const struct column *wanted) {
    for (size_t i = 0; i < count; i++)
        if (columns[i] == wanted)
            return (int)i;
    return -1;
}

int view_key_of(const struct tuple_view *view, const struct column *column) {
    return index_in(view->dimensions, view->layout.keys, column);
}

int view_sum_of(const struct tuple_view *view, const struct column *column) {
    return index_in(view->measures, view->layout.sums, column);
}

bool view_holds(const struct tuple_view *view, const struct table *table, const struct column *column) {
    if (column->flags & MEASURE)
        return column->flags & IS_ROW_COUNT || view_sum_of(view, column) >= 0;
    return view_key_of(view, column) >= 0 || (column->derive && view_key_of(view, table->carrier) >= 0);
}

static void read_measure(const struct part *part, const struct column *column, const uint32_t *rows,
                         size_t count, struct cell *cells) {
    const struct tuple_layout *layout = &part->view->layout;
    int sum = view_sum_of(part->view, column);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *tuple = batch_tuple(part->batch, rows[i]);
        cells[i] = sum < 0 ? word(tuple[tuple_count_word(layout)]) : tuple_sum(layout, tuple, (size_t)sum);
    }
}

static void read_dimension(const struct table *table, const struct part *part, const struct column *column,
                           const uint32_t *rows, size_t count, struct cell *cells) {
    int key = view_key_of(part->view, column);
    bool is_derived = key < 0;
    if (is_derived)
        key = view_key_of(part->view, table->carrier);
    for (size_t i = 0; i < count; i++)
        cells[i] = tuple_key(batch_tuple(part->batch, rows[i]), (size_t)key);
    for (size_t i = 0; is_derived && i < count; i++)
        cells[i] = column->derive(cells[i]);
}

static int64_t round_down(int64_t time, int64_t width) {
    int64_t remainder = time % width;
    return (int64_t)((uint64_t)time - (uint64_t)(remainder < 0 ? remainder + width : remainder));
}

// Neighbouring rows are mostly in one bucket, which spares the division.
static void read_buckets(const struct column_reader *reader, struct batch *batch, const uint32_t *rows,
                         size_t count, struct cell *cells) {
    const struct table *table = reader->table;
    table->columns[table_column_with(table, IS_TIME)].read_many(batch, rows, count, cells);
    int64_t bucket = 0;
    for (struct cell *cell = cells; cell < cells + count; cell++) {
        if ((uint64_t)cell->value - (uint64_t)bucket >= (uint64_t)reader->bucket_ns)
            bucket = round_down(cell->value, reader->bucket_ns);
        *cell = integer_if(cell->present, bucket);
    }
}

void part_read(const struct column_reader *reader, const struct part *part, const struct column *column,
               const uint32_t *rows, size_t count, struct cell *cells) {
    if (part->view && column->flags & MEASURE)
        read_measure(part, column, rows, count, cells);
    else if (part->view)
        read_dimension(reader->table, part, column, rows, count, cells);
    else if (column->flags & IS_BUCKET)
        read_buckets(reader, part->batch, rows, count, cells);
    else
        column->read_many(part->batch, rows, count, cells);
}

struct cell part_read_one(const struct column_reader *reader, const struct part *part,
                          const struct column *column, size_t row) {
    struct cell cell;
    part_read(reader, part, column, &(uint32_t){(uint32_t)row}, 1, &cell);
    return cell;
}
