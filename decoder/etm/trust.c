#include "decoder/etm/trust.h"

enum { SURVEYED_PIECES = 32 };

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

// Takes pieces at even distances, as if the streams were laid end to end.
static bool survey(void *subject) {
    struct etm_layout *layout = subject;
    size_t total = 0, passed = 0, next = 0;
    FOR_EACH (stream, &layout->input->streams[SOURCE_ETM])
        total += stream->piece_count;
    size_t stride = (total + SURVEYED_PIECES - 1) / SURVEYED_PIECES;
    layout->contradicted.count = 0;
    FOR_EACH (stream, &layout->input->streams[SOURCE_ETM]) {
        for (; next < passed + stream->piece_count; next += stride)
            if (!etm_survey_piece(stream, next - passed, &layout->contradicted))
                return false;
        passed += stream->piece_count;
    }
    return true;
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
