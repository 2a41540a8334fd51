#include "ext/arrow/record_batch.h"

#include "decoder/base/cancellation.h"
#include "ext/arrow/column_builder.h"

enum { FULL_BYTES = 4 * MIB };

// A column, with the structs through which a consumer sees it.
struct batch_column {
    struct column_builder builder;
    struct ArrowArray array, dictionary;
    const void *buffers[3], *dictionary_buffers[3];
};

// A consumer may release its arrays in any order, so it lasts until the last has gone.
struct record_batch {
    atomic_size_t live_arrays;
    struct column_reader reader;
    const void *no_validity;
    struct ArrowArray *children[MAX_COLUMNS];
    size_t column_count;
    struct batch_column columns[];
};

struct record_batch *record_batch_new(const struct arrow_selection *selection, size_t expected_rows) {
    size_t count = selection->columns.count;
    struct record_batch *batch = allocate(1, sizeof *batch + count * sizeof *batch->columns);
    if (!batch)
        return NULL;
    batch->reader = selection->request.filter.reader;
    batch->column_count = count;
    size_t reserved_rows = MIN(expected_rows, FULL_BYTES / sizeof(int64_t) / count);
    for (size_t i = 0; i < count; i++) {
        if (!column_builder_start(&batch->columns[i].builder, selection->columns.items[i], reserved_rows)) {
            record_batch_free(batch);
            return NULL;
        }
    }
    return batch;
}

void record_batch_free(struct record_batch *batch) {
    for (size_t i = 0; batch && i < batch->column_count; i++)
        column_builder_free(&batch->columns[i].builder);
    free(batch);
}

size_t record_batch_rows(const struct record_batch *batch) {
    return batch->columns[0].builder.length;
}

bool record_batch_is_full(const struct record_batch *batch) {
    size_t bytes = 0;
    for (size_t i = 0; i < batch->column_count; i++)
        bytes += column_builder_bytes(&batch->columns[i].builder);
    return bytes >= FULL_BYTES;
}

// Takes up to ROWS_AT_A_TIME rows from the part, and returns how many of them pass.
static size_t take_rows(const struct filter *filter, struct part *part, uint32_t *rows) {
    struct part taken = *part;
    taken.end = MIN(part->end, part->first + ROWS_AT_A_TIME);
    part->first = taken.end;
    if (filter && filter->count)
        return filter_part(filter, &taken, rows);
    for (size_t at = taken.first; at < taken.end; at++)
        rows[at - taken.first] = (uint32_t)part_row(&taken, at);
    return taken.end - taken.first;
}

bool record_batch_add(struct record_batch *batch, const struct filter *filter, struct part *part) {
    while (part->first < part->end && !record_batch_is_full(batch)) {
        uint32_t rows[ROWS_AT_A_TIME];
        size_t count = take_rows(filter, part, rows);
        for (size_t i = 0; i < batch->column_count; i++)
            if (!column_builder_add(&batch->columns[i].builder, &batch->reader, part, rows, count))
                return false;
        if (!keep_going())
            return false;
    }
    return !failed();
}

static void release_array(struct ArrowArray *array) {
    struct record_batch *batch = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release)
            release_array(array->children[i]);
    if (array->dictionary && array->dictionary->release)
        release_array(array->dictionary);
    array->release = NULL;
    if (--batch->live_arrays == 0)
        record_batch_free(batch);
}

static struct ArrowArray start_array(struct record_batch *batch, size_t length, const void **buffers,
                                     int count) {
    batch->live_arrays++;
    return (struct ArrowArray){
        .length = (int64_t)length,
        .n_buffers = count,
        .buffers = buffers,
        .release = release_array,
        .private_data = batch,
    };
}

static struct ArrowArray strings_array(struct record_batch *batch, const struct byte_strings *strings,
                                       const void **buffers) {
    buffers[1] = strings->offsets.items;
    buffers[2] = strings->bytes.items;
    return start_array(batch, strings->offsets.count - 1, buffers, 3);
}

static void export_column(struct record_batch *batch, struct batch_column *column) {
    struct column_builder *builder = &column->builder;
    map_free(&builder->by_address);
    map_free(&builder->by_content);
    if (builder->column->type == COLUMN_BLOB) {
        column->array = strings_array(batch, &builder->strings, column->buffers);
    } else {
        column->buffers[1] = builder->values.items;
        column->array = start_array(batch, builder->length, column->buffers, 2);
    }
    column->buffers[0] = builder->null_count ? builder->validity.items : NULL;
    column->array.null_count = (int64_t)builder->null_count;
    if (column_has_dictionary(builder->column)) {
        column->dictionary = strings_array(batch, &builder->strings, column->dictionary_buffers);
        column->array.dictionary = &column->dictionary;
    }
}

void record_batch_export(struct record_batch *batch, struct ArrowArray *array) {
    for (size_t i = 0; i < batch->column_count; i++) {
        export_column(batch, &batch->columns[i]);
        batch->children[i] = &batch->columns[i].array;
    }
    *array = start_array(batch, record_batch_rows(batch), &batch->no_validity, 1);
    array->n_children = (int64_t)batch->column_count;
    array->children = batch->children;
}
