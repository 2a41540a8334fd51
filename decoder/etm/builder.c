#include "decoder/etm/builder.h"

enum { MAX_LINKS = 1 << 21, TRBE_PADDING = 0x70 };

static size_t add_step(struct builder *builder, uint64_t from, uint64_t to, uint32_t link, unsigned flags) {
    struct step step = {(uint32_t)from, (uint32_t)to, builder->position, link << STEP_LINK_SHIFT | flags};
    return vector_push(&builder->flow->storage, step) ? builder->flow->storage.count - 1 : NO_ROW;
}

static size_t add_branch(struct builder *builder, const uint64_t *from, unsigned flags, uint32_t detail) {
    const struct site *site = builder->keeps_ranges ? NULL : builder_site(builder, from ? *from : 0);
    size_t row = site ? add_step(builder, from ? *from : 0, 0, builder_link(builder, site, site, detail),
                                 flags | BRANCH_NO_TO | (from ? 0 : BRANCH_NO_FROM))
                      : NO_ROW;
    builder->position++;
    return row;
}

// A row with no origin of its own belongs to the thread that goes on after it.
static void set_target(struct builder *builder, size_t row, uint64_t address) {
    const struct site *site = row == NO_ROW ? NULL : builder_site(builder, address);
    if (!site)
        return;
    struct step *step = &builder->flow->storage.items[row];
    struct link link = *step_link(builder->flow, step);
    uint32_t number =
        builder_link(builder, step->link_and_flags & BRANCH_NO_FROM ? site : link.from, site, link.detail);
    step->to = (uint32_t)address;
    step->link_and_flags =
        number << STEP_LINK_SHIFT | (step->link_and_flags & 0xff & ~(uint32_t)BRANCH_NO_TO);
}

void builder_arrive(struct builder *builder, uint64_t address) {
    set_target(builder, builder->untargeted, address);
    builder->untargeted = NO_ROW;
}

void builder_resume(struct builder *builder, uint64_t address) {
    builder_arrive(builder, address);
    if (builder->in_gap)
        set_target(builder, builder->gap_row, address);
    builder->in_gap = false;
}

void builder_add_run(struct builder *builder, struct run run, bool taken) {
    builder_resume(builder, run.start);
    taken &= (run.flags & STEP_KIND) != KIND_NONE;
    if (builder->keeps_ranges) {
        const struct site *first = builder_site(builder, run.start), *last = builder_site(builder, run.last);
        if (first && last)
            add_step(builder, run.start, run.last,
                     builder_link(builder, first, last, run.isa == ISA_T32 ? run.count : 0),
                     run.flags | (taken ? RANGE_TAKEN : 0U) | run.isa << RANGE_ISA_SHIFT);
    }
    builder->position += run.count - taken;
    if (taken)
        builder->untargeted = add_branch(builder, &run.last, run.flags, 0);
}

void builder_add_exception(struct builder *builder, uint32_t number, const uint64_t *address) {
    builder->in_gap = false;
    builder->untargeted = add_branch(builder, address, KIND_EXCEPTION, number);
}

static void add_note(struct builder *builder, enum note_kind kind, uint64_t amount, const char *subject) {
    struct note note = {kind, builder->loaded->piece.cpu, file_offset_of(builder->loaded, builder->offset),
                        amount, subject};
    if (builder->keeps_notes && builder->has_started && !builder->has_ended)
        notes_add(&builder->flow->batch.notes, note);
}

static bool is_about_code(enum note_kind reason) {
    return reason == NOTE_no_code || reason == NOTE_no_mapping || reason == NOTE_ambiguous_code;
}

static void set_gap_reason(struct builder *builder, enum note_kind reason) {
    if (builder->gap_row != NO_ROW) {
        struct step *step = &builder->flow->storage.items[builder->gap_row];
        struct link link = *step_link(builder->flow, step);
        step->link_and_flags = builder_link(builder, link.from, link.to, reason) << STEP_LINK_SHIFT |
                               (step->link_and_flags & 0xff);
    }
    builder->gap_reason = reason;
}

static bool has_unreported_instructions(const struct builder *builder) {
    const struct flow *flow = builder->flow;
    return flow->storage.count && vector_last(&flow->storage)->position + 1 < builder->position;
}

// A gap goes on through Trace On packets and through more of its own cause.
static void add_gap(struct builder *builder, enum note_kind reason, const uint64_t *address,
                    const struct mapped_file *file) {
    builder->untargeted = NO_ROW;
    bool is_benign = reason == NOTE_trace_on || reason == NOTE_trace_end;
    if (builder->in_gap ? is_benign || (reason == builder->gap_reason && file == builder->gap_file)
                        : reason == NOTE_trace_end && !has_unreported_instructions(builder))
        return;
    if (!is_benign && reason != NOTE_no_sync &&
        reason != NOTE_aux_truncated) // those two are counted elsewhere
        add_note(builder, reason, 1, file ? file->path : NULL);
    if (builder->in_gap && builder->gap_reason == NOTE_trace_on && !address) {
        set_gap_reason(builder, reason);
        return;
    }
    if (builder->in_gap && address && !is_about_code(builder->gap_reason))
        set_target(builder, builder->gap_row, *address);
    builder->in_gap = true;
    builder->gap_reason = reason;
    builder->gap_file = file;
    builder->gap_row = add_branch(builder, address, KIND_GAP, reason);
}

void builder_add_gap(struct builder *builder, enum note_kind reason, const uint64_t *address) {
    const struct site *site = address && reason == NOTE_mismatch ? builder_site(builder, *address) : NULL;
    add_gap(builder, reason, address, site && site->mapping ? site->mapping->region.file : NULL);
}

void builder_add_missing_code(struct builder *builder, uint64_t address) {
    builder_arrive(builder, address);
    const struct site *site = builder_site(builder, address);
    if (site)
        add_gap(builder, site->why_no_code, &address, site->mapping ? site->mapping->region.file : NULL);
}

void builder_add_timestamp(struct builder *builder, uint64_t counter) {
    if (counter &&
        vector_push(&builder->flow->timestamps, (struct mark){builder->position, true, (int64_t)counter}))
        builder_set_time(builder, counter);
}

void builder_add_cycles(struct builder *builder, uint64_t cycles) {
    mark_vector *marks = &builder->flow->cycles;
    int64_t before = marks->count ? vector_last(marks)->value : 0;
    if (cycles)
        (void)vector_push(marks, (struct mark){builder->position, true, before + (int64_t)cycles});
}

bool builder_has_room(struct builder *builder) {
    const struct flow *flow = builder->flow;
    if (builder->position < MAX_POSITION && flow->links.count < MAX_LINKS &&
        flow->storage.count < longest_stretch(flow->batch.stream))
        return true;
    builder_add_gap(builder, NOTE_limit, NULL);
    return false;
}

void builder_reach(struct builder *builder, size_t offset) {
    struct edge here = {builder->flow->storage.count, builder->position};
    builder->offset = offset;
    if (!builder->has_started && offset >= builder->loaded->own_start) {
        builder->has_started = true;
        builder->start = here;
    }
    if (!builder->has_ended && offset >= builder->loaded->own_end) {
        builder->has_ended = true;
        builder->end = here;
    }
}

static size_t bytes_lost_before_sync(const struct piece_bytes *loaded) {
    size_t sync = MIN(find_sync(loaded, 0, loaded->bytes.count), loaded->bytes.count);
    for (size_t at = 0; at < sync; at++)
        if (loaded->bytes.items[at] != TRBE_PADDING && loaded->bytes.items[at] != 0)
            return sync;
    return 0;
}

void builder_start(struct builder *builder) {
    const struct piece_bytes *loaded = builder->loaded;
    const struct fragment *fragment = loaded->piece.chunk->fragment;
    builder->untargeted = builder->gap_row = NO_ROW;
    builder->context_tid = UNKNOWN_ID;
    builder->trusts_code = !loaded->piece.stream->input->recording->has_processes;
    builder->last_time = fragment->since;
    builder_reach(builder, loaded->start);
    builder_cross_boundary(builder, 0);
    if (!loaded->opens_fragment) {
        builder->in_gap = true;
        builder->gap_reason = NOTE_trace_on;
        return;
    }
    size_t lost = bytes_lost_before_sync(loaded);
    if (lost)
        add_note(builder, NOTE_no_sync, lost, NULL);
    builder_add_gap(builder,
                    fragment->lost_before ? NOTE_aux_truncated
                    : lost                ? NOTE_no_sync
                                          : NOTE_trace_on,
                    NULL);
}

void builder_finish(struct builder *builder) {
    struct flow *flow = builder->flow;
    builder_reach(builder, SIZE_MAX);
    flow->steps = flow->storage.items ? flow->storage.items + builder->start.row : NULL;
    flow->step_count = flow->batch.count = builder->end.row - builder->start.row;
    map_free(&builder->sites);
    map_free(&builder->links);
}
