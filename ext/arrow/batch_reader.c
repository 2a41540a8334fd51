// A worker that decodes a piece also fills its record batch, while the rows are still in its cache. The
// reader's own thread fills only what is left of a piece too large for one batch, and the rows of tables
// without pieces.
#include "ext/arrow/batch_reader.h"

#include "decoder/base/pipeline.h"
#include "ext/query/pieces.h"
#include "ext/query/query.h"
#include "ext/query/row_source.h"

enum { READ_AHEAD_PER_THREAD = 3 };

// One piece, from being chosen until its rows have been handed out.
struct piece_task {
    struct chosen_piece chosen;
    struct record_batch *filled;
    struct part rest; // not filtered yet; it has no batch once it is empty
};

// It has either a pipeline of pieces or a row source.
struct batch_reader {
    const struct arrow_selection *selection;
    struct query query;

    struct pieces pieces;
    struct filter remaining;
    struct pipeline *pipeline;
    struct piece_task current;

    struct row_source *source;
    struct part pending;
    bool is_exhausted;
};

static void discard_task(void *argument) {
    struct piece_task *task = argument;
    record_batch_free(task->filled);
    batch_free(task->rest.batch);
    *task = (struct piece_task){0};
}

static enum task_plan plan_task(void *context, void *argument) {
    struct batch_reader *reader = context;
    struct piece_task *task = argument;
    return pieces_next(&reader->pieces, &task->chosen) ? TASK_TO_RUN : TASK_NONE_LEFT;
}

static bool fill_from_piece(const struct batch_reader *reader, struct piece_task *task) {
    struct part *rest = &task->rest;
    size_t expected_rows = reader->remaining.count ? 0 : rest->end - rest->first;
    task->filled = record_batch_new(reader->selection, expected_rows);
    if (!task->filled || !record_batch_add(task->filled, &reader->remaining, rest))
        return false;
    if (rest->first == rest->end) {
        batch_free(rest->batch);
        *rest = (struct part){0};
    }
    return true;
}

static bool run_task(void *context, void *argument, unsigned worker) {
    (void)worker;
    const struct batch_reader *reader = context;
    struct piece_task *task = argument;
    struct batch *decoded = request_decode(&reader->query.request, task->chosen.stream, task->chosen.piece);
    if (!decoded)
        return false;
    task->rest = pieces_narrow(&reader->pieces, decoded);
    return fill_from_piece(reader, task);
}

static bool fill_current(struct batch_reader *reader) {
    if (reader->current.rest.batch)
        return fill_from_piece(reader, &reader->current);
    struct piece_task *task = pipeline_next(reader->pipeline);
    if (!task)
        return false;
    reader->current = *task;
    return true;
}

static struct record_batch *next_from_pieces(struct batch_reader *reader) {
    while (fill_current(reader)) {
        struct record_batch *batch = reader->current.filled;
        reader->current.filled = NULL;
        if (record_batch_rows(batch))
            return batch;
        record_batch_free(batch);
    }
    return NULL;
}

static bool has_pending_rows(struct batch_reader *reader) {
    if (reader->is_exhausted)
        return false;
    if (reader->pending.first == reader->pending.end)
        reader->is_exhausted = !row_source_next(reader->source, &reader->pending);
    return !reader->is_exhausted;
}

static struct record_batch *next_from_source(struct batch_reader *reader) {
    struct record_batch *batch = record_batch_new(reader->selection, 0);
    if (!batch)
        return NULL;
    while (!record_batch_is_full(batch) && has_pending_rows(reader))
        if (!record_batch_add(batch, NULL, &reader->pending))
            break;
    if (!failed() && record_batch_rows(batch))
        return batch;
    record_batch_free(batch);
    return NULL;
}

struct record_batch *batch_reader_next(struct batch_reader *reader) {
    return reader->pipeline ? next_from_pieces(reader) : next_from_source(reader);
}

static bool start_pipeline(struct batch_reader *reader) {
    if (!pieces_start(&reader->pieces, &reader->query.request))
        return false;
    pieces_remaining_tests(&reader->pieces, &reader->remaining);
    reader->pipeline = pipeline_new((struct job){
        .pool = reader->query.request.trace->workers,
        .context = reader,
        .task_size = sizeof(struct piece_task),
        .per_thread = READ_AHEAD_PER_THREAD,
        .plan = plan_task,
        .run = run_task,
        .discard = discard_task,
    });
    return reader->pipeline != NULL;
}

static bool start(struct batch_reader *reader) {
    const struct table *table = reader->query.request.table;
    if (!query_begin(&reader->query))
        return false;
    if (!table->open && !table->is_summary)
        return start_pipeline(reader);
    reader->source = query_source(&reader->query);
    return reader->source != NULL;
}

struct batch_reader *batch_reader_new(const struct arrow_selection *selection) {
    struct batch_reader *reader = NEW(struct batch_reader);
    if (!reader)
        return NULL;
    reader->selection = selection;
    reader->query.request = selection->request;
    if (start(reader))
        return reader;
    batch_reader_free(reader);
    return NULL;
}

void batch_reader_free(struct batch_reader *reader) {
    if (!reader)
        return;
    pipeline_free(reader->pipeline);
    discard_task(&reader->current);
    pieces_free(&reader->pieces);
    row_source_free(reader->source);
    worker_pool_rest(reader->query.request.trace->workers);
    free(reader);
}
