// Follows a list's paths through the code, and writes them as the rows of a flow.
#include "decoder/branch_list/branch_list.h"
#include "decoder/etm/blocks.h"
#include "decoder/recording/trace_unit.h"

#include <elf.h>

// A flow of one binary's paths.
struct listed_flow {
    struct flow flow;
    struct code_view view;
    VECTOR(uint64_t) weights;
};

// Where a walk has come to.
struct walk {
    struct listed_flow *listed;
    struct binary *binary;
    bool wants_ranges;
    uint64_t pc, weight;
    enum isa isa;
    uint32_t position;
};

// simpleperf does not set up a trace unit to give WFI and WFE an atom.
static const struct trace_unit plain_unit;

static void destroy(struct batch *batch) {
    struct listed_flow *listed = (struct listed_flow *)batch;
    vector_free(&listed->flow.storage);
    vector_free(&listed->flow.links);
    vector_free(&listed->weights);
}

// Rows mostly have the `detail` of the row before.
static bool add_step(struct walk *walk, struct step step, uint32_t detail) {
    struct flow *flow = &walk->listed->flow;
    struct link link = {.from = &walk->listed->view, .to = &walk->listed->view, .detail = detail};
    if ((!flow->links.count || vector_last(&flow->links)->detail != detail) &&
        !vector_push(&flow->links, link))
        return false;
    step.link_and_flags |= (uint32_t)(flow->links.count - 1) << STEP_LINK_SHIFT;
    return vector_push(&flow->storage, step) && vector_push(&walk->listed->weights, walk->weight);
}

// `missing_end` is the one of its two ends that it lacks.
static bool add_gap(struct walk *walk, enum note_kind reason, uint32_t missing_end) {
    struct step gap = {.from = (uint32_t)walk->pc,
                       .to = (uint32_t)walk->pc,
                       .position = walk->position++,
                       .link_and_flags = KIND_GAP | missing_end};
    if (!gap_is_pause(reason)) {
        struct note note = {.kind = reason,
                            .cpu = UNKNOWN_ID,
                            .offset = NO_OFFSET,
                            .amount = walk->weight,
                            .subject = walk->binary->file->path};
        if (!notes_add(&walk->listed->flow.batch.notes, note))
            return false;
    }
    return walk->wants_ranges || add_step(walk, gap, reason);
}

// Moves on to the block that ends in a waypoint, and adds up the instructions. NULL if the code ends before
// one.
static const struct basic_block *find_waypoint(struct walk *walk, uint32_t *instructions) {
    enum { LONGEST_RANGE = 1 << 16 };
    struct code_view *view = &walk->listed->view;
    struct block_cache *cache = block_cache_for(view, &plain_unit, walk->isa);
    while (cache && walk->pc >= view->start && walk->pc < view->end && *instructions < LONGEST_RANGE) {
        const struct basic_block *block = block_at(cache, view, walk->pc);
        if (!block)
            break;
        *instructions += block->instructions;
        if (block->has_end)
            return block;
        walk->pc += block_size(block);
    }
    return NULL;
}

static void take_branch(struct walk *walk, const struct basic_block *block, uint64_t last) {
    walk->pc = block_target(block, walk->isa, last);
    if (block->switches_isa)
        walk->isa = walk->isa == ISA_T32 ? ISA_A32 : ISA_T32;
}

// Returns why the path cannot go on, or NOTE_trace_on if it can. A list leaves out where indirect branches
// went.
static enum note_kind follow_atom(struct walk *walk, bool atom) {
    uint64_t start = walk->pc;
    uint32_t instructions = 0;
    const struct basic_block *block = find_waypoint(walk, &instructions);
    if (!block)
        return NOTE_no_code;
    if (!atom && !block_can_fall_through(block, walk->isa, instructions))
        return NOTE_mismatch;

    bool is_taken = atom && (block->flags & STEP_KIND) != KIND_NONE,
         is_indirect = block->flags & STEP_INDIRECT;
    uint64_t last = walk->pc + block_last_offset(block);
    uint32_t range_flags =
        block->flags | (is_taken ? RANGE_TAKEN : 0U) | (uint32_t)walk->isa << RANGE_ISA_SHIFT;
    if (walk->wants_ranges)
        add_step(walk,
                 (struct step){.from = (uint32_t)start,
                               .to = (uint32_t)last,
                               .position = walk->position,
                               .link_and_flags = range_flags},
                 walk->isa == ISA_T32 ? instructions : 0);
    walk->position += instructions;
    walk->pc += block_size(block);
    if (is_taken && !is_indirect)
        take_branch(walk, block, last);
    if (is_taken && !walk->wants_ranges)
        add_step(walk,
                 (struct step){.from = (uint32_t)last,
                               .to = (uint32_t)walk->pc,
                               .position = walk->position - 1,
                               .link_and_flags = block->flags | (is_indirect ? BRANCH_NO_TO : 0U)},
                 0);
    return is_taken && is_indirect ? NOTE_unknown_path : NOTE_trace_on;
}

// The address in the mapping of the whole file.
static uint64_t mapped_address(const struct binary *binary, uint64_t address) {
    if (binary->file->kind == FILE_KERNEL)
        return address;
    if (binary->file->kind == FILE_MODULE)
        return address - binary->placement.shift;
    const struct segment *segment = segment_with_address(&binary->image.summary, address);
    return segment ? address - segment->address + segment->offset + binary->image_offset : address;
}

// A flow keeps one upper half of the addresses, so all of its paths must be in the code that the first one is
// in.
static void enter_code(struct walk *walk) {
    struct code_view *view = &walk->listed->view;
    bool is_in_view = walk->pc >= view->start && walk->pc < view->end;
    if (is_in_view || (view->span.code && walk->pc >> 32 != view->high >> 32))
        return;
    struct code_span span = code_span_at(place_in(view->mapping, walk->pc), MOMENT_FIRST);
    if (!span.code)
        return;
    view->high = walk->pc >> 32 << 32;
    view->span = span;
    view->start = MAX(span.start, view->high);
    view->end = MIN(span.end, view->high | UINT32_MAX);
}

static bool follow_path(struct walk *walk, const struct counted_path *path) {
    bool is_32_bit = walk->binary->image.summary.machine == EM_ARM;
    walk->isa = !is_32_bit ? ISA_A64 : path->address & 1 ? ISA_T32 : ISA_A32;
    walk->pc = mapped_address(walk->binary, path->address & ~(uint64_t)1);
    walk->weight = path->count;
    enter_code(walk);
    if (!walk->listed->view.span.code)
        return add_gap(walk, NOTE_no_code, BRANCH_NO_FROM | BRANCH_NO_TO);
    add_gap(walk, NOTE_trace_on, BRANCH_NO_FROM);

    enum note_kind stop = NOTE_trace_on;
    size_t followed = 0;
    while (followed < path->atom_count && stop == NOTE_trace_on && !failed())
        stop = follow_atom(walk, path_atom(path, followed++));
    bool is_whole = stop == NOTE_trace_on || (stop == NOTE_unknown_path && followed == path->atom_count);
    uint32_t missing = BRANCH_NO_TO | (stop == NOTE_trace_on ? 0U : BRANCH_NO_FROM);
    return !failed() && add_gap(walk, is_whole ? NOTE_trace_end : stop, missing);
}

static bool start_view(struct code_view *view, const struct stream *stream, const struct path_group *group) {
    bool is_ambiguous;
    struct space *space = space_at(&stream->input->processes, group->pid, MOMENT_FIRST);
    view->mapping =
        space ? space_find(space, 1, (struct window){MOMENT_FIRST, MOMENT_FIRST}, &is_ambiguous) : NULL;
    view->who = (struct who){.stream = stream,
                             .stream_number = stream->number,
                             .cpu = UNKNOWN_ID,
                             .pid = UNKNOWN_ID,
                             .tid = UNKNOWN_ID,
                             .el = UNKNOWN_ID};
    if (!view->mapping)
        return fail("the branch list in %s names a process of the recording", stream->input->recording->path);
    return binary_locate(group->file->binary);
}

struct batch *branch_list_decode(const struct stream *stream, size_t piece, unsigned wants) {
    if (wants & WANT_STACKS) {
        fail("%s is a branch list, which keeps no call stacks", stream->input->recording->path);
        return NULL;
    }
    struct listed_flow *listed = batch_new(sizeof *listed, stream, piece, destroy);
    if (!listed)
        return NULL;
    const struct branch_list *list = branch_list_of(stream->input);
    const struct path_group *group = &list->groups.items[piece];
    struct walk walk = {.listed = listed,
                        .binary = group->file->binary,
                        .wants_ranges = (wants & WANT_ROW_KIND) == WANT_RANGES};
    bool is_good = start_view(&listed->view, stream, group);
    for (size_t i = group->first; is_good && i < group->end; i++)
        is_good = follow_path(&walk, &list->paths.items[i]);

    struct flow *flow = &listed->flow;
    flow->unit = &plain_unit;
    flow->steps = flow->storage.items;
    flow->batch.count = flow->step_count = flow->storage.count;
    flow->batch.weights = listed->weights.items;
    return batch_finish(&flow->batch);
}
