// Merges sorted stores by cutting them all at the same keys. Each slice is small enough to sort in a core's
// cache, on any thread, which beats a heap when the runs are many and needs no work where they do not
// overlap.
#include "decoder/base/pipeline.h"
#include "ext/query/tuples.h"

enum { SLICE_WORDS = 1 << 16, SLICES_PER_THREAD = 3 };

struct run {
    const struct tuple_store *store;
    size_t next;
    uint64_t *head, *ahead; // copies of the next tuple, and of the last of a step from there
};

struct slice {
    word_vector *sorted;
    struct {
        size_t first, count;
    } parts[MAX_MERGED_RUNS];
};

struct merger {
    const struct tuple_layout *layout;
    struct run runs[MAX_MERGED_RUNS];
    size_t run_count, width, slice_size, step, planned, output_count;
    word_vector copies, outputs[MAX_THREADS * SLICES_PER_THREAD];
    struct {
        word_vector gathered, scratch;
    } workers[MAX_THREADS];
};

static bool is_after(const struct merger *merger, const uint64_t *a, const uint64_t *b) {
    return tuple_compare(merger->layout, 0, merger->layout->keys, a, b) > 0;
}

static size_t step_end(const struct merger *merger, const struct run *run) {
    return MIN(run->next + merger->step, run->store->count);
}

static bool move_to(const struct merger *merger, struct run *run, size_t next) {
    run->next = next;
    return next == run->store->count ||
           (tuple_store_copy(run->store, next, 1, run->head) &&
            tuple_store_copy(run->store, step_end(merger, run) - 1, 1, run->ahead));
}

// The first tuple within the run's next step that is after `bound`.
static size_t cut_at(const struct merger *merger, const struct run *run, const uint64_t *bound) {
    uint64_t probe[MAX_TUPLE_WIDTH];
    if (run->next == run->store->count || is_after(merger, run->head, bound))
        return run->next;
    if (!is_after(merger, run->ahead, bound))
        return step_end(merger, run);
    return PARTITION_POINT(i, run->next + 1, step_end(merger, run) - 1,
                           tuple_store_copy(run->store, i, 1, probe) && !is_after(merger, probe, bound));
}

// Adds the tuples up to the first key at which some run has gone a whole step. Returns how many.
static size_t extend(struct merger *merger, struct slice *slice) {
    const uint64_t *least = NULL;
    for (struct run *run = merger->runs; run < merger->runs + merger->run_count; run++)
        if (run->next < run->store->count && (!least || is_after(merger, least, run->ahead)))
            least = run->ahead;
    if (!least)
        return 0;
    uint64_t bound[MAX_TUPLE_WIDTH];
    memcpy(bound, least, merger->width * sizeof *bound);
    size_t added = 0;
    for (size_t i = 0; i < merger->run_count; i++) {
        struct run *run = &merger->runs[i];
        size_t count = cut_at(merger, run, bound) - run->next;
        slice->parts[i].first = run->next - slice->parts[i].count;
        slice->parts[i].count += count;
        added += count;
        if (failed() || (count && !move_to(merger, run, run->next + count)))
            return 0;
    }
    return added;
}

static enum task_plan plan(void *context, void *task) {
    struct merger *merger = context;
    struct slice *slice = task;
    size_t size = 0;
    for (size_t added; size < merger->slice_size / 2 && (added = extend(merger, slice));)
        size += added;
    slice->sorted = &merger->outputs[merger->planned++ % merger->output_count];
    return size ? TASK_TO_RUN : TASK_NONE_LEFT;
}

struct output {
    word_vector *words;
    size_t width;
};

static bool take_sorted(void *context, const uint64_t *tuples, size_t count) {
    struct output *output = context;
    memcpy(output->words->items + output->words->count, tuples, count * output->width * sizeof *tuples);
    output->words->count += count * output->width;
    return true;
}

static bool merge_slice(void *context, void *task, unsigned worker) {
    struct merger *merger = context;
    const struct slice *slice = task;
    size_t count = 0, largest = 0;
    for (size_t i = 0; i < merger->run_count; i++) {
        count += slice->parts[i].count;
        largest = MAX(largest, slice->parts[i].count);
    }
    word_vector *gathered = largest == count ? slice->sorted : &merger->workers[worker].gathered;
    gathered->count = slice->sorted->count = 0;
    if (!vector_reserve(gathered, count * merger->width) ||
        !vector_reserve(slice->sorted, count * merger->width))
        return false;
    for (size_t i = 0; i < merger->run_count; gathered->count += slice->parts[i++].count * merger->width)
        if (!tuple_store_copy(merger->runs[i].store, slice->parts[i].first, slice->parts[i].count,
                              gathered->items + gathered->count))
            return false;
    return largest == count ||
           tuple_sort(merger->layout, gathered->items, count, &merger->workers[worker].scratch,
                      (struct tuple_sink){take_sorted, &(struct output){slice->sorted, merger->width}});
}

static bool start(struct merger *merger, const struct tuple_store *runs) {
    merger->width = tuple_width(merger->layout);
    merger->slice_size = SLICE_WORDS / merger->width;
    merger->step = MAX(merger->slice_size / MAX(merger->run_count, 1), 16);
    if (!vector_reserve(&merger->copies, 2 * merger->run_count * merger->width))
        return false;
    for (size_t i = 0; i < merger->run_count; i++) {
        uint64_t *head = merger->copies.items + 2 * i * merger->width;
        merger->runs[i] = (struct run){&runs[i], 0, head, head + merger->width};
        if (!move_to(merger, &merger->runs[i], 0))
            return false;
    }
    return true;
}

static void free_merger(struct merger *merger) {
    for (size_t i = 0; i < merger->output_count; i++)
        vector_free(&merger->outputs[i]);
    for (size_t i = 0; i < MAX_THREADS; i++) {
        vector_free(&merger->workers[i].gathered);
        vector_free(&merger->workers[i].scratch);
    }
    vector_free(&merger->copies);
}

bool tuple_merge(const struct tuple_store *runs, size_t count, struct worker_pool *workers,
                 struct tuple_store *merged) {
    struct merger merger = {&merged->layout, .run_count = count,
                            .output_count = worker_pool_threads(workers) * SLICES_PER_THREAD};
    struct pipeline *pipeline = start(&merger, runs)
                                    ? pipeline_new((struct job){.pool = workers,
                                                                .context = &merger,
                                                                .task_size = sizeof(struct slice),
                                                                .per_thread = SLICES_PER_THREAD,
                                                                .eager = true,
                                                                .plan = plan,
                                                                .run = merge_slice})
                                    : NULL;
    for (struct slice *slice;
         pipeline && (slice = pipeline_next(pipeline)) &&
         tuple_store_append(merged, slice->sorted->items, slice->sorted->count / merger.width);)
        continue;
    pipeline_free(pipeline);
    free_merger(&merger);
    return !failed() && tuple_store_finish(merged);
}
