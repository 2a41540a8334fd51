#include "ext/query/aggregation.h"

#include "decoder/base/cancellation.h"
#include "decoder/base/pipeline.h"
#include "ext/query/aggregator.h"
#include "ext/query/pieces.h"
#include "ext/query/scan.h"

enum { FOLD_WINDOW = 1 << 17, TASKS_PER_THREAD = 4, PIECES_PER_TASK = 48 };

// Some neighbouring pieces.
struct task {
    size_t count;
    struct chosen_piece pieces[PIECES_PER_TASK];
};

// One worker's buffers.
struct workspace {
    word_vector tuples;
    VECTOR(uint32_t) folded_rows, weights;
};

// One run of an aggregation.
struct aggregation {
    const struct request *request;
    const struct tuple_view *view;
    struct aggregator *aggregator;
    struct pieces pieces;
    struct filter remaining; // the tests that choosing the pieces and rows has not settled
    bool folds, has_bucket;
    struct workspace *workspaces;
};

// Rows of a part that have passed the filter, and the tuples that they become.
struct selection {
    const struct part *part;
    uint32_t rows[ROWS_AT_A_TIME];
    size_t count;
    uint64_t *tuples;
};

static void start_tuples(const struct tuple_layout *layout, const struct selection *selection) {
    const struct part *part = selection->part;
    size_t width = tuple_width(layout), count_word = tuple_count_word(layout);
    for (size_t i = 0; i < selection->count; i++) {
        uint64_t *tuple = selection->tuples + i * width;
        tuple[0] = 0;
        tuple[count_word] = 1;
        if (layout->sums)
            tuple[tuple_sum_mask_word(layout)] = 0;
        if (part->view)
            tuple[count_word] =
                batch_tuple(part->batch, selection->rows[i])[tuple_count_word(&part->view->layout)];
    }
}

static void set_keys(const struct aggregation *aggregation, const struct selection *selection) {
    const struct tuple_view *view = aggregation->view;
    const size_t width = tuple_width(&view->layout), count = selection->count;
    uint64_t *restrict tuples = selection->tuples;
    struct cell cells[ROWS_AT_A_TIME];
    for (size_t key = 0; key < view->layout.keys; key++) {
        part_read(&aggregation->remaining.reader, selection->part, view->dimensions[key], selection->rows,
                  count, cells);
        for (size_t i = 0; i < count; i++)
            tuple_set_key(tuples + i * width, key, cells[i]);
    }
}

static void set_sums(const struct aggregation *aggregation, const struct selection *selection) {
    const struct tuple_view *view = aggregation->view;
    const size_t width = tuple_width(&view->layout), count = selection->count;
    uint64_t *restrict masks = selection->tuples + tuple_sum_mask_word(&view->layout);
    struct cell cells[ROWS_AT_A_TIME];
    for (size_t sum = 0; sum < view->layout.sums; sum++) {
        part_read(&aggregation->remaining.reader, selection->part, view->measures[sum], selection->rows,
                  count, cells);
        for (size_t i = 0; i < count; i++) {
            masks[i * width] |= (uint64_t)cells[i].present << sum;
            masks[i * width + 1 + sum] = cells[i].present ? (uint64_t)cells[i].value : 0;
        }
    }
}

static void multiply(const struct tuple_layout *layout, uint64_t *tuple, uint64_t weight) {
    tuple[tuple_count_word(layout)] = weight;
    for (size_t sum = 0; sum < layout->sums; sum++)
        tuple[tuple_sum_mask_word(layout) + 1 + sum] *= weight;
}

static void weigh_as_batch(const struct tuple_layout *layout, const struct selection *selection) {
    const uint64_t *weights = selection->part->batch->weights;
    for (size_t i = 0; i < selection->count; i++)
        multiply(layout, selection->tuples + i * tuple_width(layout), weights[selection->rows[i]]);
}

// `weights` go with the part's list of rows, of which the selection keeps the order.
static void weigh(const struct tuple_layout *layout, const struct selection *selection,
                  const uint32_t *weights) {
    size_t width = tuple_width(layout), at = selection->part->first;
    for (size_t i = 0; i < selection->count; i++) {
        while (selection->part->rows[at] != selection->rows[i])
            at++;
        multiply(layout, selection->tuples + i * width, weights[at]);
    }
}

// At most ROWS_AT_A_TIME rows. `weights` is NULL unless they were folded.
static bool add_few_rows(struct aggregation *aggregation, unsigned worker, const struct part *part,
                         const uint32_t *weights) {
    const struct tuple_layout *layout = &aggregation->view->layout;
    word_vector *buffer = &aggregation->workspaces[worker].tuples;
    if (!vector_reserve(buffer, ROWS_AT_A_TIME * tuple_width(layout)))
        return false;
    struct selection selection;
    selection.part = part;
    selection.tuples = buffer->items;
    selection.count = filter_part(&aggregation->remaining, part, selection.rows);
    start_tuples(layout, &selection);
    set_keys(aggregation, &selection);
    set_sums(aggregation, &selection);
    if (weights)
        weigh(layout, &selection, weights);
    else if (part->batch->weights)
        weigh_as_batch(layout, &selection);
    return !failed() && aggregator_add(aggregation->aggregator, worker, selection.tuples, selection.count);
}

static bool add_rows(struct aggregation *aggregation, unsigned worker, struct part part,
                     const uint32_t *weights) {
    for (size_t end = part.end; part.first < end; part.first = part.end) {
        part.end = MIN(end, part.first + ROWS_AT_A_TIME);
        if (!add_few_rows(aggregation, worker, &part, weights) || !keep_going())
            return false;
    }
    return true;
}

// Where the bucket of the part's first row ends. The rows of a table that folds are in time order.
static size_t end_of_bucket(const struct aggregation *aggregation, const struct part *part) {
    const struct column_reader *reader = &aggregation->remaining.reader;
    const struct column *column = &reader->table->columns[table_column_with(reader->table, IS_BUCKET)];
    struct cell bucket = part_read_one(reader, part, column, part->first);
    return PARTITION_POINT(row, part->first + 1, part->end,
                           cells_are_equal(part_read_one(reader, part, column, row), bucket));
}

// A hot loop's rows differ only in id and time, so most columns need be read for just one of them.
static bool add_folded(struct aggregation *aggregation, unsigned worker, struct part part) {
    struct workspace *workspace = &aggregation->workspaces[worker];
    size_t room = MIN(part.end - part.first, FOLD_WINDOW);
    if (!vector_reserve(&workspace->folded_rows, room) || !vector_reserve(&workspace->weights, room))
        return false;
    for (size_t end = part.end; part.first < end; part.first = part.end) {
        part.end = MIN(end, part.first + room);
        if (aggregation->has_bucket)
            part.end = end_of_bucket(aggregation, &part);
        struct part folded = {.batch = part.batch, .rows = workspace->folded_rows.items};
        folded.end = aggregation->request->table->fold(
            part.batch, part.first, part.end, workspace->folded_rows.items, workspace->weights.items);
        if (!add_rows(aggregation, worker, folded, workspace->weights.items))
            return false;
    }
    return true;
}

static bool add_piece(struct aggregation *aggregation, unsigned worker, const struct chosen_piece *chosen) {
    struct batch *batch = request_decode(aggregation->request, chosen->stream, chosen->piece);
    if (!batch)
        return false;
    struct part part = pieces_narrow(&aggregation->pieces, batch);
    bool ok = aggregation->folds && !batch->weights ? add_folded(aggregation, worker, part)
                                                    : add_rows(aggregation, worker, part, NULL);
    batch_free(batch);
    return ok && keep_going();
}

static bool run_task(void *context, void *argument, unsigned worker) {
    const struct task *task = argument;
    for (size_t i = 0; i < task->count; i++)
        if (!add_piece(context, worker, &task->pieces[i]))
            return false;
    return true;
}

// Neighbouring pieces have tuples in common, so a worker takes several. Fewer near the end, to finish
// together.
static enum task_plan plan_task(void *context, void *argument) {
    struct aggregation *aggregation = context;
    struct pieces *pieces = &aggregation->pieces;
    struct task *task = argument;
    size_t share =
        (pieces->total - pieces->done) / TASKS_PER_THREAD / aggregation->request->trace->options.threads;
    size_t wanted = MIN(share + 1, PIECES_PER_TASK);
    while (task->count < wanted && pieces_next(pieces, &task->pieces[task->count]))
        task->count++;
    return task->count ? TASK_TO_RUN : TASK_NONE_LEFT;
}

static void decide_on_folding(struct aggregation *aggregation) {
    const struct tuple_view *view = aggregation->view;
    const struct column *columns[MAX_TUPLE_KEYS + MAX_TUPLE_SUMS + MAX_TESTS];
    size_t count = 0;
    for (size_t i = 0; i < view->layout.keys; i++)
        columns[count++] = view->dimensions[i];
    for (size_t i = 0; i < view->layout.sums; i++)
        columns[count++] = view->measures[i];
    FOR_EACH_TEST (test, &aggregation->remaining)
        columns[count++] = tested_column(&aggregation->remaining, test);

    aggregation->folds = aggregation->request->table->fold != NULL;
    for (size_t i = 0; i < count; i++) {
        aggregation->folds &= (columns[i]->flags & FOLDABLE) != 0;
        aggregation->has_bucket |= (columns[i]->flags & IS_BUCKET) != 0;
    }
}

static bool start(struct aggregation *aggregation, const struct request *request,
                  const struct tuple_view *view) {
    struct trace *trace = request->trace;
    *aggregation =
        (struct aggregation){.request = request, .view = view, .remaining.reader = request->filter.reader};
    aggregation->workspaces = allocate(trace->options.threads, sizeof *aggregation->workspaces);
    aggregation->aggregator = aggregator_new(view->layout, trace->workers, &trace->budget);
    return !failed();
}

static bool finish(struct aggregation *aggregation, struct tuple_store *store) {
    for (size_t i = 0; aggregation->workspaces && i < aggregation->request->trace->options.threads; i++) {
        vector_free(&aggregation->workspaces[i].tuples);
        vector_free(&aggregation->workspaces[i].folded_rows);
        vector_free(&aggregation->workspaces[i].weights);
    }
    free(aggregation->workspaces);
    pieces_free(&aggregation->pieces);
    bool ok = !failed() && aggregator_finish(aggregation->aggregator, store);
    aggregator_free(aggregation->aggregator);
    return ok;
}

static void add_pieces(struct aggregation *aggregation) {
    pieces_remaining_tests(&aggregation->pieces, &aggregation->remaining);
    decide_on_folding(aggregation);
    struct pipeline *pipeline = pipeline_new((struct job){.pool = aggregation->request->trace->workers,
                                                          .context = aggregation,
                                                          .task_size = sizeof(struct task),
                                                          .per_thread = TASKS_PER_THREAD,
                                                          .eager = true,
                                                          .plan = plan_task,
                                                          .run = run_task});
    while (pipeline && pipeline_next(pipeline))
        continue;
    pipeline_free(pipeline);
}

bool aggregate_request(const struct request *request, const struct tuple_view *view,
                       struct tuple_store *store) {
    // Only the caller's thread may use a join's cache.
    if (request->table->open || request->cache)
        return aggregate_rows(request, table_source(request), view, store);
    struct aggregation aggregation;
    if (start(&aggregation, request, view) && pieces_start(&aggregation.pieces, request))
        add_pieces(&aggregation);
    return finish(&aggregation, store);
}

bool aggregate_rows(const struct request *request, struct row_source *rows, const struct tuple_view *view,
                    struct tuple_store *store) {
    struct aggregation aggregation;
    bool ok = start(&aggregation, request, view);
    for (struct part part; ok && row_source_next(rows, &part);)
        ok = add_rows(&aggregation, 0, part, NULL);
    row_source_free(rows);
    return finish(&aggregation, store);
}
