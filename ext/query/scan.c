#include "ext/query/scan.h"

#include "decoder/base/pipeline.h"
#include "ext/query/batch_cache.h"
#include "ext/query/pieces.h"

// A list of the rows that pass is not worth its memory for a larger batch; only instructions come in such.
enum { MAX_FILTERED_AHEAD = 1 << 21, READ_AHEAD_PER_THREAD = 3 };

// One piece, from being chosen until its rows have been handed out.
struct task {
    struct chosen_piece chosen;
    struct part part;
    uint32_t *passed;
    struct batch_cache *cache; // that holds the batch
    int64_t head_time;         // in the merge: of the next row
};

// In time order it merges the batches of all streams through a heap.
struct scan {
    struct row_source base;
    const struct request *request;
    struct pieces pieces;
    struct filter remaining;
    struct pipeline *pipeline;
    struct task current, upcoming;
    bool is_exhausted;
    VECTOR(struct task) heap; // in time order, the batches that are being merged
};

static void discard(void *argument) {
    struct task *task = argument;
    if (task->cache && task->part.batch)
        batch_cache_release(task->cache, task->part.batch);
    else
        batch_free(task->part.batch);
    free(task->passed);
    *task = (struct task){0};
}

static enum task_plan plan(void *context, void *argument) {
    struct scan *scan = context;
    struct task *task = argument;
    struct batch_cache *cache = scan->request->cache;
    if (!pieces_next(&scan->pieces, &task->chosen))
        return TASK_NONE_LEFT;
    struct batch *batch = cache ? batch_cache_find(cache, task->chosen.stream, task->chosen.piece) : NULL;
    if (!batch)
        return TASK_TO_RUN;
    task->cache = cache;
    task->part.batch = batch;
    return TASK_READY;
}

static bool run(void *context, void *argument, unsigned worker) {
    (void)worker;
    struct scan *scan = context;
    struct task *task = argument;
    const struct request *request = scan->request;
    struct batch *batch = request_decode(request, task->chosen.stream, task->chosen.piece);
    if (!batch)
        return false;
    struct part all = pieces_narrow(&scan->pieces, batch);
    task->part = all;
    if (request->cache || !scan->remaining.count || all.first == all.end ||
        all.end - all.first > MAX_FILTERED_AHEAD)
        return true;
    task->passed = allocate_uninitialised((all.end - all.first) * sizeof *task->passed);
    if (!task->passed)
        return false;
    task->part = (struct part){.batch = batch,
                               .rows = task->passed,
                               .end = filter_part(&scan->remaining, &all, task->passed),
                               .is_filtered = true};
    return true;
}

static bool take_task(struct scan *scan, struct task *taken) {
    struct batch_cache *cache = scan->request->cache;
    struct task *task = pipeline_next(scan->pipeline);
    if (!task)
        return false;
    *taken = *task;
    if (!cache)
        return true;
    if (!taken->cache)
        taken->part.batch = batch_cache_add(cache, taken->part.batch);
    taken->cache = cache;
    if (!taken->part.batch)
        return false;
    taken->part = pieces_narrow(&scan->pieces, taken->part.batch);
    cache->rows_examined += taken->part.end - taken->part.first;
    return true;
}

static bool next_by_id(struct row_source *source, struct part *part) {
    struct scan *scan = (struct scan *)source;
    discard(&scan->current);
    if (!take_task(scan, &scan->current))
        return false;
    *part = scan->current.part;
    return true;
}

// The time of the `skipped`th row still to come from a batch, flipped when descending so that less is sooner.
static int64_t time_ahead(const struct scan *scan, const struct part *part, size_t skipped) {
    bool descending = scan->request->descending;
    size_t row = part_row(part, descending ? part->end - 1 - skipped : part->first + skipped);
    int64_t time = sort_value(&scan->request->table->columns[scan->pieces.time_column], part->batch, row);
    return descending ? ~time : time;
}

// Ties go by slot, which makes the order that of (time, id).
static bool is_sooner(const struct scan *scan, int64_t time, const struct task *task,
                      const struct task *other) {
    if (time != other->head_time)
        return time < other->head_time;
    uint64_t slot = task->chosen.stream->first_slot + task->chosen.piece,
             other_slot = other->chosen.stream->first_slot + other->chosen.piece;
    return (slot < other_slot) != scan->request->descending;
}

static void swap_tasks(struct task *a, struct task *b) {
    struct task held = *a;
    *a = *b;
    *b = held;
}

// NULL for a leaf.
static struct task *sooner_child(const struct scan *scan, size_t parent) {
    size_t first = 2 * parent + 1;
    if (first >= scan->heap.count)
        return NULL;
    struct task *left = &scan->heap.items[first], *right = left + 1;
    bool has_right = first + 1 < scan->heap.count;
    return has_right && is_sooner(scan, right->head_time, right, left) ? right : left;
}

static void restore_heap_top(struct scan *scan) {
    struct task *heap = scan->heap.items, *top = heap;
    if (top->part.first == top->part.end) {
        discard(top);
        *top = heap[--scan->heap.count];
    } else {
        top->head_time = time_ahead(scan, &top->part, 0);
    }
    for (;;) {
        struct task *child = sooner_child(scan, (size_t)(top - heap));
        if (!child || !is_sooner(scan, child->head_time, child, top))
            return;
        swap_tasks(top, child);
        top = child;
    }
}

static bool merge_upcoming(struct scan *scan) {
    struct task *task = &scan->upcoming;
    if (task->part.first == task->part.end) {
        discard(task);
        return true;
    }
    task->head_time = time_ahead(scan, &task->part, 0);
    if (!vector_push(&scan->heap, *task))
        return false;
    *task = (struct task){0};
    struct task *heap = scan->heap.items;
    for (size_t at = scan->heap.count - 1;
         at > 0 && is_sooner(scan, heap[at].head_time, &heap[at], &heap[(at - 1) / 2]); at = (at - 1) / 2)
        swap_tasks(&heap[at], &heap[(at - 1) / 2]);
    return true;
}

// Brings in every piece that could hold a row before the heap's first.
static bool fill_heap(struct scan *scan) {
    while (!scan->is_exhausted) {
        if (!scan->upcoming.part.batch) {
            scan->is_exhausted = !take_task(scan, &scan->upcoming);
            scan->upcoming.head_time =
                scan->request->descending ? ~scan->upcoming.chosen.time : scan->upcoming.chosen.time;
        } else if (scan->heap.count &&
                   is_sooner(scan, scan->heap.items->head_time, scan->heap.items, &scan->upcoming)) {
            return true;
        } else if (!merge_upcoming(scan)) {
            return false;
        }
    }
    return !failed();
}

// How many rows of the heap's top come before those of any other batch.
static size_t rows_in_the_lead(struct scan *scan) {
    const struct task *top = scan->heap.items, *rival = sooner_child(scan, 0), *upcoming = &scan->upcoming;
    if (!scan->is_exhausted && (!rival || is_sooner(scan, upcoming->head_time, upcoming, rival)))
        rival = upcoming;
    size_t left = top->part.end - top->part.first, step = 1;
    if (!rival)
        return left;
    while (step < left && is_sooner(scan, time_ahead(scan, &top->part, step), top, rival))
        step *= 2;
    return PARTITION_POINT(i, step / 2 + 1, MIN(step, left),
                           is_sooner(scan, time_ahead(scan, &top->part, i), top, rival));
}

static bool next_by_time(struct row_source *source, struct part *part) {
    struct scan *scan = (struct scan *)source;
    if (scan->heap.count)
        restore_heap_top(scan);
    if (!fill_heap(scan) || !scan->heap.count)
        return false;
    struct task *top = scan->heap.items;
    size_t count = rows_in_the_lead(scan);
    *part = top->part;
    if (scan->request->descending) {
        part->first = part->end - count;
        top->part.end = part->first;
    } else {
        part->end = part->first + count;
        top->part.first = part->end;
    }
    return true;
}

static void release(struct row_source *source) {
    struct scan *scan = (struct scan *)source;
    pipeline_free(scan->pipeline);
    discard(&scan->current);
    discard(&scan->upcoming);
    FOR_EACH (task, &scan->heap)
        discard(task);
    vector_free(&scan->heap);
    pieces_free(&scan->pieces);
}

struct row_source *scan_source(const struct request *request) {
    struct scan *scan = row_source_new(sizeof *scan, NULL,
                                       request->order == ORDER_BY_TIME ? next_by_time : next_by_id, release);
    if (!scan)
        return NULL;
    scan->request = request;
    scan->base.filter = &scan->remaining;
    scan->base.descending = request->descending;
    if (pieces_start(&scan->pieces, request)) {
        pieces_remaining_tests(&scan->pieces, &scan->remaining);
        scan->pipeline = pipeline_new((struct job){.pool = request->trace->workers,
                                                   .context = scan,
                                                   .task_size = sizeof(struct task),
                                                   .per_thread = READ_AHEAD_PER_THREAD,
                                                   .plan = plan,
                                                   .run = run,
                                                   .discard = discard});
    }
    if (scan->pipeline)
        return &scan->base;
    row_source_free(&scan->base);
    return NULL;
}
