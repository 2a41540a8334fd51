#include "ext/query/projection.h"

#include "ext/query/batch_cache.h"

int64_t rowid_of(const struct table *table, struct batch *batch, size_t row) {
    int id = table->id_repeats ? -1 : table_column_with(table, IS_ID);
    if (id >= 0)
        return table->columns[id].read(batch, row).value;
    return batch->stream ? batch_id(batch, (uint32_t)row) : batch->first_rowid + (int64_t)row;
}

static void read_pseudo_column(const struct projection *projection, const struct part *part, int column,
                               const uint32_t *rows, size_t count, struct cell *cells) {
    for (size_t i = 0; i < count; i++)
        if (part->view)
            cells[i] = tuple_key(batch_tuple(part->batch, rows[i]), (size_t)part->view->rowid_key);
        else
            cells[i] = integer(column == ROWID_COLUMN ? rowid_of(projection->table, part->batch, rows[i])
                                                      : batch_id(part->batch, rows[i]));
}

static void fill(const struct collector *collector, const struct part *part, const uint32_t *rows,
                 size_t count, uint64_t *tuples) {
    const struct projection *projection = (const struct projection *)collector;
    size_t width = tuple_width(&collector->layout);
    for (size_t key = 0; key < collector->layout.keys; key++) {
        struct cell cells[ROWS_AT_A_TIME];
        int column = projection->columns[key];
        if (column >= 0)
            part_read(projection->table, part, column, rows, count, cells);
        else
            read_pseudo_column(projection, part, column, rows, count, cells);
        for (size_t i = 0; i < count; i++)
            tuple_set_key(tuples + i * width, key, cells[i]);
    }
}

void projection_start(struct projection *projection, const struct table *table) {
    *projection = (struct projection){.collector = {.can_fold = true, .fill = fill},
                                      .table = table,
                                      .view.rowid_key = -1,
                                      .locator_key = -1};
    memset(projection->view.key_of, -1, sizeof projection->view.key_of);
}

bool projection_has(const struct projection *projection, int column) {
    const struct table *table = projection->table;
    if (column < 0)
        return (column == ROWID_COLUMN ? projection->view.rowid_key : projection->locator_key) >= 0;
    return projection->view.key_of[column] >= 0 ||
           ((size_t)column < table->column_count && table->columns[column].derive &&
            projection->view.key_of[table->column_count] >= 0);
}

bool projection_add(struct projection *projection, int column, bool descending) {
    const struct table *table = projection->table;
    struct tuple_layout *layout = &projection->collector.layout;
    const struct column *described = column < 0                             ? NULL
                                     : (size_t)column < table->column_count ? &table->columns[column]
                                                                            : table->carrier;
    if (described ? projection->view.key_of[column] >= 0 || described->flags & PARAMETER
                  : projection_has(projection, column))
        return true;
    if (layout->keys == MAX_TUPLE_KEYS || (described && described->flags & TRANSIENT))
        return false;
    size_t key = layout->keys++;
    projection->columns[key] = column;
    if (described)
        projection->view.key_of[column] = (int8_t)key;
    else
        *(column == ROWID_COLUMN ? &projection->view.rowid_key : &projection->locator_key) = (int)key;
    layout->text_keys |= (uint64_t)(described && described->type == COLUMN_TEXT) << key;
    layout->descending_keys |= (uint64_t)descending << key;
    projection->collector.can_fold &= described && described->flags & FOLDABLE;
    projection->view.layout = *layout;
    return true;
}

bool projection_add_used(struct projection *projection, uint64_t used) {
    const struct table *table = projection->table;
    for (size_t column = 0; column < MIN(table->column_count, LAST_USED_BIT); column++)
        if (used >> column & 1 && !projection_add(projection, (int)column, false))
            return false;
    return table->column_count <= LAST_USED_BIT || !(used >> LAST_USED_BIT) ||
           projection_add(projection, (int)table->column_count, false);
}

bool is_narrow(const struct table *table, uint64_t used, size_t most_columns) {
    struct projection trial;
    projection_start(&trial, table);
    return projection_add_used(&trial, used) && trial.collector.layout.keys <= most_columns;
}

struct reference_source {
    struct row_source base;
    const struct request *request;
    struct row_source *located;
    struct part tuples;
    size_t locator_key;
    struct batch *held;
};

static struct batch *fetch(const struct request *request, uint64_t slot) {
    const struct stream *stream = input_stream_with_slot(trace_input_with_slot(request->trace, slot),
                                                         request->table->source->kind, slot);
    size_t piece = slot - stream->first_slot;
    struct batch *batch = batch_cache_find(request->cache, stream, piece);
    return batch ? batch
                 : batch_cache_add(request->cache, request->table->source->decode(
                                                       stream, piece, request->wants | WANT_TO_KEEP));
}

static void let_go(struct reference_source *source) {
    if (source->held)
        batch_cache_release(source->request->cache, source->held);
    source->held = NULL;
}

static bool next_reference(struct row_source *base, struct part *part) {
    struct reference_source *source = (struct reference_source *)base;
    let_go(source);
    if (source->tuples.first == source->tuples.end && !row_source_next(source->located, &source->tuples))
        return false;
    uint64_t locator = batch_tuple(
        source->tuples.batch, part_row(&source->tuples, source->tuples.first++))[1 + source->locator_key];
    source->held = fetch(source->request, locator >> SLOT_SHIFT);
    *part = (struct part){
        .batch = source->held, .first = (uint32_t)locator, .end = (uint32_t)locator + (size_t)1};
    return source->held != NULL;
}

static void release_references(struct row_source *base) {
    let_go((struct reference_source *)base);
    row_source_free(((struct reference_source *)base)->located);
}

struct row_source *reference_source(const struct request *request, const struct filter *filter,
                                    struct row_source *located, int locator_key) {
    struct reference_source *source =
        located ? row_source_new(sizeof *source, filter, next_reference, release_references) : NULL;
    if (!source) {
        row_source_free(located);
        return NULL;
    }
    source->request = request;
    source->located = located;
    source->locator_key = (size_t)locator_key;
    return &source->base;
}
