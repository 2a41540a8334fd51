#include "decoder/etm/trust.h"

#include "decoder/base/pipeline.h"

enum { PIECES_PER_THREAD = 4 };

// The vdso is only ever taken from the kernel that ran.
static bool is_unverified(const struct code_view *view) {
    if (!view || !view->span.code || view->span.code->core.file)
        return false;
    const struct mapped_file *file = view->mapping->region.file;
    return file->build_id.size == 0 && file->kind != FILE_VDSO && file->recording->has_processes;
}

static bool holds(const struct mapped_file *const *files, size_t count, const struct mapped_file *file) {
    for (size_t i = 0; i < count; i++)
        if (files[i] == file)
            return true;
    return false;
}

// Damaged trace contradicts even the right code, some packets before it fails to parse.
static bool is_damaged_here(struct builder *builder) {
    const struct packet *packets = builder->packets->list.items;
    size_t count = builder->packets->list.count;
    if (builder->offset < builder->damaged_until)
        return true;
    size_t next = PARTITION_POINT(i, 0, count, packets[i].offset <= builder->offset);
    while (next < count && packets[next].type != PACKET_SYNC && packets[next].type != PACKET_BREAK)
        next++;
    if (next < count && packets[next].type == PACKET_BREAK && packets[next].value == NOTE_bad_packet)
        builder->damaged_until = packets[next].offset;
    return builder->offset < builder->damaged_until;
}

void trust_blame(struct builder *builder, const struct code_view *view) {
    file_vector *files = builder->contradicted;
    if (!files || !is_unverified(view))
        return;
    const struct mapped_file *file = view->mapping->region.file;
    if (!holds(files->items, files->count, file) && !is_damaged_here(builder))
        (void)vector_push(files, file);
}

// How far a survey has come.
struct survey {
    const struct input *input;
    size_t stream, piece;
};

// One piece, and the files that it contradicts.
struct surveyed_piece {
    const struct stream *stream;
    size_t piece;
    file_vector contradicted;
};

static enum task_plan plan_piece(void *context, void *task) {
    struct survey *survey = context;
    for (; survey->stream < survey->input->streams[SOURCE_ETM].count; survey->stream++) {
        const struct stream *stream = &survey->input->streams[SOURCE_ETM].items[survey->stream];
        if (survey->piece < stream->piece_count) {
            *(struct surveyed_piece *)task =
                (struct surveyed_piece){.stream = stream, .piece = survey->piece++};
            return TASK_TO_RUN;
        }
        survey->piece = 0;
    }
    return TASK_NONE_LEFT;
}

static bool survey_piece(void *context, void *task, unsigned worker) {
    (void)context, (void)worker;
    struct surveyed_piece *piece = task;
    return etm_survey_piece(piece->stream, piece->piece, &piece->contradicted);
}

static void discard_piece(void *task) {
    vector_free(&((struct surveyed_piece *)task)->contradicted);
}

static bool survey(void *subject) {
    struct etm_layout *layout = subject;
    file_vector *all = &layout->contradicted;
    all->count = 0;
    struct survey progress = {.input = layout->input};
    struct pipeline *pipeline = pipeline_new((struct job){.pool = layout->input->workers,
                                                          .context = &progress,
                                                          .task_size = sizeof(struct surveyed_piece),
                                                          .per_thread = PIECES_PER_THREAD,
                                                          .eager = true,
                                                          .plan = plan_piece,
                                                          .run = survey_piece,
                                                          .discard = discard_piece});
    while (pipeline && !failed()) {
        struct surveyed_piece *piece = pipeline_next(pipeline);
        if (!piece)
            break;
        FOR_EACH (file, &piece->contradicted)
            if (!holds(all->items, all->count, *file))
                (void)vector_push(all, *file);
        discard_piece(piece);
    }
    pipeline_free(pipeline);
    return !failed();
}

bool trust_prepare(struct input *input) {
    if (!input->recording->has_processes || !input->streams[SOURCE_ETM].count)
        return true;
    struct etm_layout *layout = etm_layout_of(input);
    FOR_EACH (each, &input->recording->mapped_files) {
        const struct mapped_file *file = *each;
        bool lacks_id = file->executable && file->kind == FILE_USER && file->build_id.size == 0;
        if (lacks_id && binary_locate(file->binary) && file->binary->image.file)
            return run_once(&layout->surveyed, survey, layout);
    }
    return !failed();
}

bool trust_is_lost(struct builder *builder, const struct code_view *view) {
    struct etm_layout *layout = etm_layout_of(view->who.stream->input);
    if (!is_unverified(view))
        return false;
    const struct mapped_file *file = view->mapping->region.file;
    if (holds(builder->distrusted->items, builder->distrusted_count, file))
        return true;
    if (builder->is_survey || !run_once(&layout->surveyed, survey, layout))
        return false;
    return holds(layout->contradicted.items, layout->contradicted.count, file);
}
