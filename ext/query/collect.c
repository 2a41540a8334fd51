// Collects rows into distinct tuples, on the workers that decode them.
#include "decoder/base/cancellation.h"
#include "decoder/base/pipeline.h"
#include "ext/query/pieces.h"
#include "ext/query/scan.h"

enum { FOLD_WINDOW = 1 << 17, TASKS_PER_THREAD = 4, PIECES_PER_TASK = 48 };

struct task {
    size_t count;
    struct chosen_piece pieces[PIECES_PER_TASK];
};

struct workspace {
    word_vector tuples;
    VECTOR(uint32_t) folded; // rows, then their weights
};

struct collection {
    const struct collector *collector;
    struct aggregator *aggregator;
    struct pieces pieces;
    struct filter remaining;
    bool folds;
    unsigned threads;
    struct workspace workspaces[MAX_THREADS];
};

static void weigh(const struct tuple_layout *layout, uint64_t *tuple, uint64_t weight) {
    size_t word = tuple_count_word(layout);
    tuple[word] = weight;
    for (size_t i = 0; weight != 1 && i < layout->sums; i++)
        tuple[word + 2 + i] *= weight;
}

// `weights` go with the part's list of rows, of which `rows` is a selection in the same order.
static bool add_rows(struct collection *collection, unsigned worker, struct part part,
                     const uint32_t *weights, const uint32_t *rows, size_t count) {
    const struct tuple_layout *layout = &collection->collector->layout;
    size_t width = tuple_width(layout);
    word_vector *buffer = &collection->workspaces[worker].tuples;
    uint64_t *tuples = count > 0 && vector_reserve(buffer, count * width) ? buffer->items : NULL;
    if (!tuples)
        return !failed();
    for (uint64_t *tuple = tuples, word = tuple_count_word(layout); tuple < tuples + count * width;
         tuple += width) {
        tuple[0] = 0;
        tuple[word] = 1;
    }
    collection->collector->fill(collection->collector, &part, rows, count, tuples);
    for (size_t i = 0, at = part.first; (weights || part.view) && i < count; i++) {
        while (weights && part.rows[at] != rows[i])
            at++;
        weigh(layout, tuples + i * width,
              weights ? weights[at] : batch_tuple(part.batch, rows[i])[tuple_count_word(&part.view->layout)]);
    }
    return !failed() && aggregator_add(collection->aggregator, worker, tuples, count);
}

static bool add_part(struct collection *collection, unsigned worker, struct part part,
                     const uint32_t *weights) {
    for (size_t end = part.end; part.first < end; part.first = part.end) {
        uint32_t rows[ROWS_AT_A_TIME];
        part.end = MIN(end, part.first + ROWS_AT_A_TIME);
        if (!add_rows(collection, worker, part, weights, rows,
                      filter_part(&collection->remaining, &part, rows)) ||
            !keep_going())
            return false;
    }
    return true;
}

// A hot loop's rows differ only in id and time, so most columns need be read for just one of them.
static bool add_folded(struct collection *collection, unsigned worker, struct part part) {
    __auto_type folded = &collection->workspaces[worker].folded;
    size_t room = MIN(part.end - part.first, FOLD_WINDOW);
    if (!vector_reserve(folded, 2 * room))
        return false;
    for (size_t first = part.first; first < part.end; first += room) {
        size_t count = collection->remaining.table->fold(part.batch, first, MIN(first + room, part.end),
                                                         folded->items, folded->items + room);
        if (!add_part(collection, worker,
                      (struct part){.batch = part.batch, .rows = folded->items, .end = count},
                      folded->items + room))
            return false;
    }
    return true;
}

// Neighbouring pieces have tuples in common, so a worker takes several. Fewer near the end, to finish
// together.
static enum task_plan plan(void *context, void *argument) {
    struct collection *collection = context;
    struct task *task = argument;
    size_t share = (collection->pieces.total - collection->pieces.done) / 4 / collection->threads;
    while (task->count <= MIN(share, PIECES_PER_TASK - 1) &&
           pieces_next(&collection->pieces, &task->pieces[task->count]))
        task->count++;
    return task->count ? TASK_TO_RUN : TASK_NONE_LEFT;
}

static bool add_piece(struct collection *collection, unsigned worker, const struct chosen_piece *chosen) {
    const struct request *request = collection->pieces.request;
    struct batch *batch = request->table->source->decode(chosen->stream, chosen->piece, request->wants);
    if (!batch)
        return false;
    struct part part = pieces_narrow(&collection->pieces, batch);
    bool ok =
        collection->folds ? add_folded(collection, worker, part) : add_part(collection, worker, part, NULL);
    batch_free(batch);
    return ok && keep_going();
}

static bool run(void *context, void *argument, unsigned worker) {
    const struct task *task = argument;
    for (size_t i = 0; i < task->count; i++)
        if (!add_piece(context, worker, &task->pieces[i]))
            return false;
    return true;
}

static bool finish(struct collection *collection, struct tuple_store *store) {
    for (size_t i = 0; i < MAX_THREADS; i++) {
        vector_free(&collection->workspaces[i].tuples);
        vector_free(&collection->workspaces[i].folded);
    }
    pieces_free(&collection->pieces);
    bool ok = !failed() && aggregator_finish(collection->aggregator, store);
    aggregator_free(collection->aggregator);
    return ok;
}

bool collect_pieces(const struct request *request, const struct collector *collector,
                    struct tuple_store *store) {
    struct collection collection = {.collector = collector,
                                    .folds = collector->can_fold && request->table->fold};
    if (!pieces_start(&collection.pieces, request))
        return finish(&collection, store);
    pieces_remaining_tests(&collection.pieces, &collection.remaining);
    for (size_t i = 0; i < collection.remaining.count; i++)
        collection.folds &=
            (request->table->columns[collection.remaining.tests[i].column].flags & FOLDABLE) != 0;
    collection.threads = request->trace->options.threads;
    collection.aggregator =
        aggregator_new(collector->layout, request->trace->workers, &request->trace->budget);
    struct pipeline *pipeline = pipeline_new((struct job){.pool = request->trace->workers,
                                                          .context = &collection,
                                                          .task_size = sizeof(struct task),
                                                          .per_thread = TASKS_PER_THREAD,
                                                          .eager = true,
                                                          .plan = plan,
                                                          .run = run});
    while (collection.aggregator && pipeline && pipeline_next(pipeline))
        continue;
    pipeline_free(pipeline);
    return finish(&collection, store);
}

bool collect_rows(struct row_source *source, struct trace *trace, const struct collector *collector,
                  struct tuple_store *store) {
    struct collection collection = {.collector = collector,
                                    .aggregator =
                                        aggregator_new(collector->layout, trace->workers, &trace->budget)};
    for (struct part part;
         collection.aggregator && row_source_next(source, &part) && add_part(&collection, 0, part, NULL);)
        continue;
    return finish(&collection, store);
}
