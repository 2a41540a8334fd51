#include "decoder/etm/builder.h"

#include "decoder/etm/trust.h"

enum { MAX_LINKS = 1 << 21, TRBE_PADDING = 0x70 };

static struct flow_point here(const struct builder *builder) {
    return (struct flow_point){.branches = builder->branches ? builder->branches->count : 0,
                               .ranges = builder->ranges ? builder->ranges->count : 0,
                               .position = builder->position};
}

static void set_link(struct step *step, uint32_t link) {
    step->link_and_flags = link << STEP_LINK_SHIFT | (step->link_and_flags & STEP_FLAGS);
}

static size_t add_branch(struct builder *builder, const uint64_t *from, unsigned flags, uint32_t detail) {
    uint32_t position = builder->position++;
    uint64_t address = from ? *from : 0;
    const struct code_view *view = builder->branches ? builder_view(builder, address) : NULL;
    if (!view)
        return NO_ROW;
    struct step step = {.from = (uint32_t)address,
                        .position = position,
                        .link_and_flags = flags | BRANCH_NO_TO | (from ? 0 : BRANCH_NO_FROM)};
    set_link(&step, builder_link(builder, view, view, detail));
    return vector_push(builder->branches, step) ? builder->branches->count - 1 : NO_ROW;
}

// A row with no origin of its own belongs to the thread that goes on after it.
static void set_target(struct builder *builder, size_t row, uint64_t address) {
    const struct code_view *view = row == NO_ROW ? NULL : builder_view(builder, address);
    if (!view)
        return;
    struct step *step = &builder->branches->items[row];
    struct link link = *step_link(builder->flow, step);
    const struct code_view *from = step->link_and_flags & BRANCH_NO_FROM ? view : link.from;
    step->to = (uint32_t)address;
    step->link_and_flags &= ~(uint32_t)BRANCH_NO_TO;
    set_link(step, builder_link(builder, from, view, link.detail));
}

void builder_arrive(struct builder *builder, uint64_t address) {
    set_target(builder, builder->untargeted, address);
    builder->untargeted = NO_ROW;
}

void builder_resume(struct builder *builder, uint64_t address) {
    builder_arrive(builder, address);
    if (builder->gap.is_open)
        set_target(builder, builder->gap.row, address);
    builder->gap.is_open = false;
}

void builder_set_anchor(struct builder *builder, uint64_t address) {
    builder->anchor = (struct anchor){.point = here(builder), .pc = address, .is_set = true};
}

static void add_range_row(struct builder *builder, struct range range, bool taken) {
    const struct code_view *first = builder_view(builder, range.start);
    const struct code_view *last = builder_view(builder, range.last);
    if (!first || !last)
        return;
    struct step step = {.from = (uint32_t)range.start,
                        .to = (uint32_t)range.last,
                        .position = builder->position,
                        .link_and_flags =
                            range.flags | (taken ? RANGE_TAKEN : 0U) | range.isa << RANGE_ISA_SHIFT};
    set_link(&step, builder_link(builder, first, last, range.isa == ISA_T32 ? range.count : 0));
    (void)vector_push(builder->ranges, step);
}

void builder_add_range(struct builder *builder, struct range range, bool taken) {
    builder_resume(builder, range.start);
    taken &= (range.flags & STEP_KIND) != KIND_NONE;
    if (builder->ranges)
        add_range_row(builder, range, taken);
    builder->position += range.count - taken;
    if (taken)
        builder->untargeted = add_branch(builder, &range.last, range.flags, 0);
}

// The branch, exception or gap that nothing has followed yet, if there is one.
static struct step *newest_branch(const struct builder *builder) {
    struct step *last = builder->branches && builder->branches->count ? vector_last(builder->branches) : NULL;
    return last && last->position + 1 == builder->position ? last : NULL;
}

static void make_exception_return(struct step *step) {
    if (step && step->link_and_flags & STEP_INDIRECT)
        step->link_and_flags = (step->link_and_flags & ~(uint32_t)STEP_KIND) | KIND_EXCEPTION_RETURN;
}

void builder_mark_exception_return(struct builder *builder) {
    make_exception_return(newest_branch(builder));
    struct step *range = builder->ranges && builder->ranges->count ? vector_last(builder->ranges) : NULL;
    if (range && range->link_and_flags & RANGE_TAKEN &&
        range->position + range_instructions(builder->flow, range) == builder->position)
        make_exception_return(range);
}

void builder_add_exception(struct builder *builder, uint32_t number, const uint64_t *address) {
    builder->gap.is_open = false;
    builder->anchor.is_set = false;
    builder->untargeted = add_branch(builder, address, KIND_EXCEPTION, number);
}

static void add_note(struct builder *builder, enum note_kind kind, uint64_t amount, const char *subject) {
    if (!builder->keeps_notes || !builder->has_started || builder->has_ended)
        return;
    struct note note = {.kind = kind,
                        .cpu = builder->loaded->piece.cpu,
                        .offset = file_offset_of(builder->loaded, builder->offset),
                        .amount = amount,
                        .subject = subject};
    notes_add(&builder->flow->batch.notes, note);
}

static void change_gap_reason(struct builder *builder, enum note_kind reason) {
    builder->gap.reason = reason;
    if (builder->gap.row == NO_ROW)
        return;
    struct step *step = &builder->branches->items[builder->gap.row];
    struct link link = *step_link(builder->flow, step);
    set_link(step, builder_link(builder, link.from, link.to, reason));
}

// An open gap goes on through Trace On packets and through more of its own cause.
static bool needs_row(const struct builder *builder, struct open_gap gap) {
    if (builder->gap.is_open)
        return !gap_is_pause(gap.reason) &&
               (gap.reason != builder->gap.reason || gap.file != builder->gap.file);
    if (gap.reason != NOTE_trace_end)
        return true;
    return builder->branches && builder->branches->count && !newest_branch(builder);
}

// A unit that does not trace the kernel still sends the address of its vector. No instruction there is
// followed, so the gap does not start from it.
static bool pauses_at_vector(struct builder *builder, enum note_kind reason) {
    struct step *last = newest_branch(builder);
    if (!gap_is_pause(reason) || !last || step_kind(last) != KIND_EXCEPTION)
        return false;
    last->link_and_flags |= EXCEPTION_NOT_FOLLOWED;
    return true;
}

static void add_gap(struct builder *builder, struct open_gap gap, const uint64_t *address) {
    builder->untargeted = NO_ROW;
    builder->anchor.is_set = false;
    if (pauses_at_vector(builder, gap.reason))
        address = NULL;
    if (!needs_row(builder, gap))
        return;
    bool is_counted_elsewhere = gap.reason == NOTE_no_sync || gap.reason == NOTE_aux_truncated;
    if (!gap_is_pause(gap.reason) && !is_counted_elsewhere)
        add_note(builder, gap.reason, 1, gap.file ? gap.file->path : NULL);
    if (builder->gap.is_open && builder->gap.reason == NOTE_trace_on && !address) {
        change_gap_reason(builder, gap.reason);
        return;
    }
    if (builder->gap.is_open && address && !builder->gap.lacks_code)
        set_target(builder, builder->gap.row, *address);
    gap.is_open = true;
    gap.row = add_branch(builder, address, KIND_GAP, gap.reason);
    builder->gap = gap;
}

void builder_add_gap(struct builder *builder, enum note_kind reason, const uint64_t *address) {
    add_gap(builder, (struct open_gap){.reason = reason, .lacks_code = reason == NOTE_no_code}, address);
}

static const struct mapped_file *file_of(const struct code_view *view) {
    return view && view->mapping ? view->mapping->region.file : NULL;
}

static void limit_marks(mark_vector *marks, uint32_t position) {
    for (size_t i = marks->count; i-- > 0 && marks->items[i].after > position;)
        marks->items[i].after = position;
}

static void go_back_to(struct builder *builder, struct flow_point point) {
    if (builder->branches)
        builder->branches->count = point.branches;
    if (builder->ranges)
        builder->ranges->count = point.ranges;
    builder->position = point.position;
    if (builder->start.position > point.position)
        builder->start = point;
    if (builder->end.position > point.position)
        builder->end = point;
    if (builder->untargeted >= point.branches)
        builder->untargeted = NO_ROW;
    limit_marks(&builder->flow->timestamps, point.position);
    limit_marks(&builder->flow->cycles, point.position);
}

void builder_add_mismatch(struct builder *builder, const uint64_t *address) {
    struct anchor anchor = builder->anchor;
    builder->contradictions++;
    if (address)
        trust_blame(builder, builder_view(builder, *address));
    if (anchor.is_set && !builder->trusts_code) {
        go_back_to(builder, anchor.point);
        address = &anchor.pc;
    }
    const struct code_view *view = address ? builder_view(builder, *address) : NULL;
    trust_blame(builder, view);
    if (address)
        builder_resume(builder, *address);
    add_gap(builder, (struct open_gap){.reason = NOTE_mismatch, .file = file_of(view)}, address);
}

void builder_add_missing_code(struct builder *builder, uint64_t address) {
    builder_arrive(builder, address);
    const struct code_view *view = builder_view(builder, address);
    if (view)
        add_gap(builder,
                (struct open_gap){.reason = view->why_no_code, .lacks_code = true, .file = file_of(view)},
                &address);
}

void builder_add_timestamp(struct builder *builder, uint64_t counter) {
    struct mark mark = {.after = builder->position, .is_exact = true, .value = (int64_t)counter};
    if (counter && vector_push(&builder->flow->timestamps, mark))
        builder_set_time(builder, counter);
}

void builder_add_cycles(struct builder *builder, uint64_t cycles) {
    mark_vector *marks = &builder->flow->cycles;
    int64_t before = marks->count ? vector_last(marks)->value : 0;
    struct mark mark = {.after = builder->position, .is_exact = true, .value = before + (int64_t)cycles};
    if (cycles)
        (void)vector_push(marks, mark);
}

void builder_add_instrumentation(struct builder *builder, const struct packet *packet) {
    struct instrumentation found = {.value = packet->value,
                                    .position = builder->position,
                                    .cpu = builder->viewpoint.who.cpu,
                                    .tid = builder->viewpoint.who.tid,
                                    .el = packet->detail & CONTEXT_LEVEL};
    if (packet->offset >= builder->loaded->own_start && packet->offset < builder->loaded->own_end)
        (void)vector_push(&builder->flow->instrumentation, found);
}

bool builder_has_room(struct builder *builder) {
    const struct flow *flow = builder->flow;
    size_t most_rows = flow->batch.stream->input->options->memory / sizeof(struct step);
    if (builder->position < MAX_POSITION && flow->links.count < MAX_LINKS && flow->storage.count < most_rows)
        return true;
    builder_add_gap(builder, NOTE_limit, NULL);
    return false;
}

void builder_reach(struct builder *builder, size_t offset) {
    builder->offset = offset;
    if (!builder->has_started && offset >= builder->loaded->own_start) {
        builder->has_started = true;
        builder->start = here(builder);
    }
    if (!builder->has_ended && offset >= builder->loaded->own_end) {
        builder->has_ended = true;
        builder->end = here(builder);
    }
}

void builder_start_trial(struct builder *builder, struct trial *trial) {
    *trial = (struct trial){.saved = *builder,
                            .timestamps = builder->flow->timestamps.count,
                            .cycles = builder->flow->cycles.count};
    builder->branches = NULL;
    builder->ranges = NULL;
    builder->contradicted = NULL;
    builder->keeps_notes = false;
    builder->untargeted = NO_ROW;
    builder->gap.row = NO_ROW;
    builder->anchor.is_set = false;
}

bool builder_end_trial(struct builder *builder, const struct trial *trial) {
    bool agreed = builder->contradictions == trial->saved.contradictions;
    struct map views = builder->views, links = builder->links;
    *builder = trial->saved;
    builder->views = views;
    builder->links = links;
    builder->flow->timestamps.count = trial->timestamps;
    builder->flow->cycles.count = trial->cycles;
    return agreed;
}

static size_t bytes_lost_before_sync(const struct piece_bytes *loaded) {
    size_t sync = MIN(find_sync(loaded, 0, loaded->bytes.count), loaded->bytes.count);
    for (size_t at = 0; at < sync; at++)
        if (loaded->bytes.items[at] != TRBE_PADDING && loaded->bytes.items[at] != 0)
            return sync;
    return 0;
}

static void open_fragment(struct builder *builder) {
    enum note_kind reason = NOTE_trace_on;
    size_t lost = bytes_lost_before_sync(builder->loaded);
    if (lost) {
        add_note(builder, NOTE_no_sync, lost, NULL);
        reason = NOTE_no_sync;
    }
    if (builder->loaded->piece.chunk->fragment->lost_before)
        reason = NOTE_aux_truncated;
    builder_add_gap(builder, reason, NULL);
}

void builder_start(struct builder *builder) {
    const struct piece_bytes *loaded = builder->loaded;
    const struct input *input = loaded->piece.stream->input;
    builder->untargeted = NO_ROW;
    builder->viewpoint.context_tid = UNKNOWN_ID;
    builder->viewpoint.earliest = loaded->piece.chunk->fragment->since;
    builder->trusts_code = !input->recording->has_processes && !is_bare_format(input->options->input.format);
    builder->gap =
        (struct open_gap){.is_open = !loaded->opens_fragment, .row = NO_ROW, .reason = NOTE_trace_on};
    builder_reach(builder, loaded->start);
    builder_cross_boundary(builder, 0);
    if (loaded->opens_fragment)
        open_fragment(builder);
}

void builder_finish(struct builder *builder) {
    builder_reach(builder, SIZE_MAX);
    map_free(&builder->views);
    map_free(&builder->links);
}
