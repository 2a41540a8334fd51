// Merges sorted stores by cutting them all at the same keys. Each slice is small enough to sort in a core's
// cache, on any thread, which beats a heap when the stores are many and needs no work where they do not
// overlap.
#include "decoder/base/pipeline.h"
#include "ext/query/tuples.h"

enum { SLICE_WORDS = 1 << 16, SLICES_PER_THREAD = 3 };

// How far one store has been merged.
struct position {
    const struct tuple_store *store;
    size_t next;
    uint64_t *head, *ahead; // copies of the next tuple, and of the last of a step from there
};

// The tuples of each store between two cuts.
struct slice {
    word_vector *sorted;
    struct {
        size_t first, count;
    } parts[MAX_MERGED_STORES];
};

// One merge.
struct merger {
    const struct tuple_layout *layout;
    struct position positions[MAX_MERGED_STORES];
    size_t store_count, width, slice_size, step, planned, output_count;
    word_vector copies, outputs[MAX_THREADS * SLICES_PER_THREAD];
    struct {
        word_vector gathered, scratch;
    } workers[MAX_THREADS];
};

static bool is_after(const struct merger *merger, const uint64_t *a, const uint64_t *b) {
    return tuple_compare(merger->layout, 0, merger->layout->keys, a, b) > 0;
}

static size_t step_end(const struct merger *merger, const struct position *position) {
    return MIN(position->next + merger->step, position->store->count);
}

static bool move_to(const struct merger *merger, struct position *position, size_t next) {
    position->next = next;
    return next == position->store->count ||
           (tuple_store_copy(position->store, next, 1, position->head) &&
            tuple_store_copy(position->store, step_end(merger, position) - 1, 1, position->ahead));
}

// The first tuple within the store's next step that is after `bound`.
static size_t cut_at(const struct merger *merger, const struct position *position, const uint64_t *bound) {
    uint64_t probe[MAX_TUPLE_WIDTH];
    if (position->next == position->store->count || is_after(merger, position->head, bound))
        return position->next;
    if (!is_after(merger, position->ahead, bound))
        return step_end(merger, position);
    return PARTITION_POINT(i, position->next + 1, step_end(merger, position) - 1,
                           tuple_store_copy(position->store, i, 1, probe) && !is_after(merger, probe, bound));
}

// Adds the tuples up to the first key at which some store has gone a whole step. Returns how many.
static size_t extend(struct merger *merger, struct slice *slice) {
    const uint64_t *least = NULL;
    for (struct position *position = merger->positions; position < merger->positions + merger->store_count;
         position++)
        if (position->next < position->store->count && (!least || is_after(merger, least, position->ahead)))
            least = position->ahead;
    if (!least)
        return 0;
    uint64_t bound[MAX_TUPLE_WIDTH];
    memcpy(bound, least, merger->width * sizeof *bound);
    size_t added = 0;
    for (size_t i = 0; i < merger->store_count; i++) {
        struct position *position = &merger->positions[i];
        size_t count = cut_at(merger, position, bound) - position->next;
        slice->parts[i].first = position->next - slice->parts[i].count;
        slice->parts[i].count += count;
        added += count;
        if (failed() || (count && !move_to(merger, position, position->next + count)))
            return 0;
    }
    return added;
}

static enum task_plan plan(void *context, void *task) {
    struct merger *merger = context;
    struct slice *slice = task;
    size_t size = 0;
    for (size_t added = 1; added && size < merger->slice_size / 2; size += added)
        added = extend(merger, slice);
    slice->sorted = &merger->outputs[merger->planned++ % merger->output_count];
    return size ? TASK_TO_RUN : TASK_NONE_LEFT;
}

// Where a slice's sorted tuples go.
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

static bool gather(const struct merger *merger, const struct slice *slice, word_vector *words) {
    words->count = 0;
    for (size_t i = 0; i < merger->store_count; i++) {
        size_t count = slice->parts[i].count;
        if (count == 0)
            continue;
        if (!vector_reserve(words, count * merger->width) ||
            !tuple_store_copy(merger->positions[i].store, slice->parts[i].first, count,
                              words->items + words->count))
            return false;
        words->count += count * merger->width;
    }
    return true;
}

static bool merge_slice(void *context, void *task, unsigned worker) {
    struct merger *merger = context;
    const struct slice *slice = task;
    size_t stores = 0;
    for (size_t i = 0; i < merger->store_count; i++)
        stores += slice->parts[i].count > 0;
    if (stores == 1)
        return gather(merger, slice, slice->sorted);

    word_vector *gathered = &merger->workers[worker].gathered;
    slice->sorted->count = 0;
    if (!gather(merger, slice, gathered) || !vector_reserve(slice->sorted, gathered->count))
        return false;
    struct output output = {.words = slice->sorted, .width = merger->width};
    struct tuple_sink sink = {.take = take_sorted, .context = &output};
    return tuple_sort(merger->layout, gathered->items, gathered->count / merger->width,
                      &merger->workers[worker].scratch, sink);
}

static bool start(struct merger *merger, const struct tuple_store *stores) {
    merger->width = tuple_width(merger->layout);
    merger->slice_size = SLICE_WORDS / merger->width;
    merger->step = MAX(merger->slice_size / MAX(merger->store_count, 1), 16);
    if (!vector_reserve(&merger->copies, 2 * merger->store_count * merger->width))
        return false;
    for (size_t i = 0; i < merger->store_count; i++) {
        uint64_t *head = merger->copies.items + 2 * i * merger->width;
        merger->positions[i] =
            (struct position){.store = &stores[i], .head = head, .ahead = head + merger->width};
        if (!move_to(merger, &merger->positions[i], 0))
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

static void merge_slices(struct merger *merger, struct worker_pool *workers, struct tuple_store *merged) {
    struct pipeline *pipeline = pipeline_new((struct job){.pool = workers,
                                                          .context = merger,
                                                          .task_size = sizeof(struct slice),
                                                          .per_thread = SLICES_PER_THREAD,
                                                          .eager = true,
                                                          .plan = plan,
                                                          .run = merge_slice});
    while (pipeline) {
        const struct slice *slice = pipeline_next(pipeline);
        if (!slice || !tuple_store_append(merged, slice->sorted->items, slice->sorted->count / merger->width))
            break;
    }
    pipeline_free(pipeline);
}

bool tuple_merge(const struct tuple_store *stores, size_t count, struct worker_pool *workers,
                 struct tuple_store *merged) {
    struct merger merger = {.layout = &merged->layout,
                            .store_count = count,
                            .output_count = (size_t)worker_pool_threads(workers) * SLICES_PER_THREAD};
    if (start(&merger, stores))
        merge_slices(&merger, workers, merged);
    free_merger(&merger);
    return !failed() && tuple_store_finish(merged);
}
