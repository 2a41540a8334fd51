#include "decoder/trace/diagnose.h"

#include "decoder/base/pipeline.h"
#include "decoder/resolve/name_notes.h"

// A pass over one stream.
struct sweep {
    const struct source *source;
    const struct stream *stream;
    size_t next;
};

// A piece to decode, and then what was noted in it.
struct piece_notes {
    size_t piece;
    struct notes notes;
};

static enum task_plan plan(void *context, void *task) {
    struct sweep *sweep = context;
    while (sweep->next < sweep->stream->piece_count && sweep->source->is_known_empty &&
           sweep->source->is_known_empty(sweep->stream, sweep->next))
        sweep->next++;
    ((struct piece_notes *)task)->piece = sweep->next;
    return sweep->next++ < sweep->stream->piece_count ? TASK_TO_RUN : TASK_NONE_LEFT;
}

static bool run(void *context, void *argument, unsigned worker) {
    (void)worker;
    const struct sweep *sweep = context;
    struct piece_notes *task = argument;
    struct batch *batch = sweep->source->decode(sweep->stream, task->piece, WANT_RECORDS | WANT_NOTES);
    if (!batch)
        return false;
    if (sweep->source->place_of && !note_names(sweep->source, batch)) {
        batch_free(batch);
        return false;
    }
    task->notes = batch->notes;
    batch->notes = (struct notes){0};
    batch_free(batch);
    return true;
}

static void discard(void *task) {
    notes_free(&((struct piece_notes *)task)->notes);
}

static bool diagnose_stream(const struct source *source, const struct stream *stream, struct notes *notes) {
    struct sweep sweep = {.source = source, .stream = stream};
    struct pipeline *pipeline = pipeline_new((struct job){.pool = stream->input->workers,
                                                          .context = &sweep,
                                                          .task_size = sizeof(struct piece_notes),
                                                          .per_thread = 8,
                                                          .eager = true,
                                                          .plan = plan,
                                                          .run = run,
                                                          .discard = discard});
    for (struct piece_notes *task; pipeline && !failed() && (task = pipeline_next(pipeline));) {
        notes_add_all(notes, &task->notes);
        discard(task);
    }
    pipeline_free(pipeline);
    return !failed();
}

static bool diagnose_source(const struct source *source, struct input *input) {
    if (!source->is_in(input->recording))
        return true;
    if (source->prepare && !source->prepare(input))
        return false;
    if (source->check && !source->check(input, &input->diagnosis))
        return false;
    FOR_EACH (stream, &input->streams[source->kind])
        if (!diagnose_stream(source, stream, &input->diagnosis))
            return false;
    return true;
}

bool input_diagnose(struct input *input) {
    if (input->has_diagnosis)
        return true;
    bool ok = notes_add_all(&input->diagnosis, &input->recording->notes);
    for (size_t kind = 0; ok && kind < SOURCE_COUNT; kind++)
        ok = diagnose_source(sources[kind], input);
    if (!ok)
        notes_free(&input->diagnosis);
    input->has_diagnosis = ok;
    return ok;
}
