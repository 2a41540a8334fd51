#include "ext/query/derived_measures.h"

#include "ext/query/aggregation.h"

// Reads tuples of `inner_view` and hands out tuples of `view`.
struct deriving_source {
    struct row_source base;
    const struct table *table;
    const struct tuple_view *inner_view;
    struct tuple_view view; // the inner one without the carrier, and with the derived measures last
    struct row_source *rows;
    struct part unread;
    struct tuple_batch batch;
    word_vector merged;
};

// NULL at the end.
static const uint64_t *peek(struct deriving_source *source) {
    struct part *unread = &source->unread;
    if (source->rows && unread->first == unread->end && !row_source_next(source->rows, unread)) {
        row_source_free(source->rows);
        source->rows = NULL;
    }
    return source->rows ? batch_tuple(unread->batch, part_row(unread, unread->first)) : NULL;
}

static void add_to_sum(const struct tuple_layout *layout, uint64_t *tuple, size_t sum, struct cell amount) {
    uint64_t *mask = tuple + tuple_sum_mask_word(layout);
    *mask |= (uint64_t)amount.present << sum;
    mask[1 + sum] += amount.present ? (uint64_t)amount.value : 0;
}

static void absorb(const struct deriving_source *source, uint64_t *merged, const uint64_t *tuple) {
    const struct tuple_layout *layout = &source->view.layout, *inner = &source->inner_view->layout;
    struct cell count = word(tuple[tuple_count_word(inner)]);
    merged[tuple_count_word(layout)] += (uint64_t)count.value;
    for (size_t sum = 0; sum < inner->sums; sum++)
        add_to_sum(layout, merged, sum, tuple_sum(inner, tuple, sum));

    int scale_sum = view_sum_of(source->inner_view, source->table->scale);
    struct cell scale = WHEN(scale_sum >= 0, tuple_sum(inner, tuple, (size_t)scale_sum));
    struct cell carrier = tuple_key(tuple, inner->keys - 1);
    for (size_t sum = inner->sums; sum < layout->sums; sum++) {
        const struct column *measure = source->view.measures[sum];
        struct cell each = measure->derive(carrier);
        struct cell times = measure->flags & SCALED ? scale : count;
        add_to_sum(layout, merged, sum,
                   WHEN(each.present && times.present, word((uint64_t)each.value * (uint64_t)times.value)));
    }
}

static void merge_group(struct deriving_source *source, uint64_t *merged) {
    const struct tuple_layout *layout = &source->view.layout;
    const uint64_t *tuple = peek(source);
    memset(merged, 0, tuple_width(layout) * sizeof *merged);
    for (size_t key = 0; key < layout->keys; key++)
        tuple_set_key(merged, key, tuple_key(tuple, key));
    for (; tuple && tuple_compare(layout, 0, layout->keys, merged, tuple) == 0; tuple = peek(source)) {
        absorb(source, merged, tuple);
        source->unread.first++;
    }
}

static bool next(struct row_source *base, struct part *part) {
    struct deriving_source *source = (struct deriving_source *)base;
    size_t width = tuple_width(&source->view.layout), count = 0;
    if (!vector_reserve(&source->merged, ROWS_AT_A_TIME * width))
        return false;
    for (; count < ROWS_AT_A_TIME && peek(source); count++)
        merge_group(source, source->merged.items + count * width);
    source->batch =
        (struct tuple_batch){.batch.count = count, .tuples = source->merged.items, .width = width};
    *part = (struct part){.batch = &source->batch.batch, .view = &source->view, .end = count};
    return count > 0 && !failed();
}

static void release(struct row_source *base) {
    struct deriving_source *source = (struct deriving_source *)base;
    row_source_free(source->rows);
    vector_free(&source->merged);
}

struct row_source *derive_measures(const struct table *table, const struct tuple_view *view,
                                   struct row_source *rows) {
    struct deriving_source *source = rows ? row_source_new(sizeof *source, NULL, next, release) : NULL;
    if (!source) {
        row_source_free(rows);
        return NULL;
    }
    source->table = table;
    source->rows = rows;
    source->inner_view = view;
    source->view = *view;
    source->view.layout.keys--;
    for (const struct column *column = table->columns; column < table->columns + table->column_count;
         column++)
        if (column->flags & MEASURE && column->derive)
            view_add_measure(&source->view, column);
    return &source->base;
}
