// From a piece's bytes to its flow.
#include "decoder/etm/decode.h"

#include "decoder/etm/clock.h"
#include "decoder/etm/context_ids.h"
#include "decoder/etm/stack_index.h"
#include "decoder/etm/trust.h"

// What one piece is decoded from, and for.
struct decoding {
    unsigned wants;
    struct piece_bytes loaded;
    struct packets packets;
    bool uses_opencsd, is_survey;
    file_vector *contradicted;
    step_vector branches; // when the rows are ranges, but their stacks need the branches too
};

static void destroy(struct batch *batch) {
    struct flow *flow = (struct flow *)batch;
    struct recycler *recycler = batch->stream->input->recycler;
    vector_return(recycler, &flow->storage);
    vector_return(recycler, &flow->instructions_before);
    vector_return(recycler, &flow->events);
    vector_return(recycler, &flow->stacks);
    vector_free(&flow->links);
    vector_free(&flow->timestamps);
    vector_free(&flow->times);
    vector_free(&flow->cycles);
    vector_free(&flow->instrumentation);
    arena_free(&flow->arena);
}

static size_t bytes_held(const struct flow *flow) {
    return vector_bytes(&flow->storage) + vector_bytes(&flow->instructions_before) +
           vector_bytes(&flow->events) + vector_bytes(&flow->stacks) + vector_bytes(&flow->links) +
           vector_bytes(&flow->timestamps) + vector_bytes(&flow->times) + vector_bytes(&flow->cycles) +
           flow->arena.total;
}

static bool wants_ranges(const struct decoding *decoding) {
    unsigned kind = decoding->wants & WANT_ROW_KIND;
    return kind == WANT_RANGES || kind == WANT_INSTRUCTIONS;
}

static void build(struct decoding *decoding, struct flow *flow, struct builder *builder) {
    struct input *input = flow->batch.stream->input;
    *builder = (struct builder){.flow = flow,
                                .loaded = &decoding->loaded,
                                .packets = &decoding->packets,
                                .branches = &flow->storage,
                                .keeps_notes = decoding->wants & WANT_NOTES,
                                .dates_code = input->recording->timed && etm_has_clock(input),
                                .ignores_context_ids = etm_has_foreign_context_ids(input),
                                .contradicted = decoding->contradicted,
                                .distrusted = decoding->contradicted,
                                .distrusted_count = decoding->contradicted->count,
                                .is_survey = decoding->is_survey};
    if (wants_ranges(decoding)) {
        builder->ranges = &flow->storage;
        builder->branches = decoding->wants & WANT_STACKS ? &decoding->branches : NULL;
    }
    builder_start(builder);
    if (unit_traces_data(flow->unit)) {
        builder_reach(builder, decoding->loaded.own_start);
        builder_add_gap(builder, NOTE_unsupported_trace, NULL);
    } else if (decoding->uses_opencsd) {
        decode_with_opencsd(builder);
    } else {
        follow_packets(builder);
    }
    builder_finish(builder);
}

static void start_again(struct decoding *decoding, struct flow *flow) {
    decoding->branches.count = 0;
    flow->storage.count = 0;
    flow->links.count = 0;
    flow->timestamps.count = 0;
    flow->cycles.count = 0;
    flow->instrumentation.count = 0;
    notes_free(&flow->batch.notes);
    flow->batch.notes = (struct notes){0};
}

static void number_instructions(struct flow *flow) {
    if (!vector_borrow(flow->batch.stream->input->recycler, &flow->instructions_before, flow->step_count + 1))
        return;
    uint32_t total = 0;
    for (size_t i = 0; i < flow->step_count; i++) {
        flow->instructions_before.items[i] = total;
        total += range_instructions(flow, &flow->steps[i]);
    }
    flow->instructions_before.items[flow->step_count] = total;
    flow->batch.count = total;
}

static void choose_own_rows(struct flow *flow, const struct builder *builder) {
    size_t first = builder->ranges ? builder->start.ranges : builder->start.branches;
    size_t end = builder->ranges ? builder->end.ranges : builder->end.branches;
    flow->steps = flow->storage.items ? flow->storage.items + first : NULL;
    flow->step_count = end - first;
    flow->batch.count = flow->step_count;
}

static void add_what_is_wanted(struct flow *flow, const struct builder *builder, unsigned wants) {
    struct recycler *recycler = flow->batch.stream->input->recycler;
    unsigned kind = wants & WANT_ROW_KIND;
    if (wants & (WANT_TIME | WANT_NOTES) && !etm_set_times(builder))
        return;
    if (kind == WANT_INSTRUCTIONS)
        number_instructions(flow);
    if (kind != WANT_CALL_EVENTS && !(wants & WANT_STACKS))
        return;
    if (!flow_find_call_events(flow, builder->branches->items, builder->start.branches, builder->end.branches,
                               wants & WANT_NET_CALLS))
        return;
    if (wants & WANT_STACKS)
        flow_find_stacks(flow, kind == WANT_CALL_EVENTS);
    if (kind == WANT_CALL_EVENTS) {
        flow->batch.count = flow->events.count;
        flow->steps = NULL;
        flow->step_count = 0;
        vector_return(recycler, &flow->storage);
    } else {
        vector_return(recycler, &flow->events);
    }
}

static bool borrow_rows(struct decoding *decoding, struct flow *flow) {
    enum { SPARE_ROWS = 1 << 14 };
    struct recycler *recycler = flow->batch.stream->input->recycler;
    size_t atoms = decoding->packets.atom_count;
    size_t rows = MIN(atoms, MIB) + MIN(atoms, SPARE_ROWS) + 64;
    bool needs_both = wants_ranges(decoding) && decoding->wants & WANT_STACKS;
    return vector_borrow(recycler, &flow->storage, rows) &&
           (!needs_both || vector_borrow(recycler, &decoding->branches, rows));
}

static void decode_loaded(struct decoding *decoding, struct flow *flow) {
    const struct trace_unit *unit = decoding->loaded.piece.unit;
    flow->unit = unit;
    decoding->uses_opencsd = is_old_protocol(unit) || flow->batch.stream->input->options->input.force_opencsd;
    enum parse_mode mode = decoding->uses_opencsd ? PARSE_TO_SCREEN : PARSE_TO_FOLLOW;
    if (!packets_parse(&decoding->packets, &decoding->loaded, SIZE_MAX, mode) || !borrow_rows(decoding, flow))
        return;
    if (!decoding->uses_opencsd && unit->idr8)
        packets_resolve_speculation(&decoding->packets, unit);
    struct builder builder;
    build(decoding, flow, &builder);
    while (!failed() && !decoding->is_survey && decoding->contradicted->count > builder.distrusted_count) {
        start_again(decoding, flow);
        build(decoding, flow, &builder);
    }
    if (failed())
        return;
    if (decoding->wants & WANT_TO_KEEP)
        vector_shrink(&flow->storage);
    choose_own_rows(flow, &builder);
    add_what_is_wanted(flow, &builder, decoding->wants);
}

static struct batch *decode(const struct stream *stream, size_t piece, struct decoding *decoding) {
    struct flow *flow = batch_new(sizeof *flow, stream, piece, destroy);
    if (!flow)
        return NULL;
    struct piece_bytes *loaded = &decoding->loaded;
    enum load_mode mode = decoding->wants & WANT_NOTES ? LOAD_WITH_OFFSETS : LOAD_TO_DECODE;
    if (piece_bytes_load(loaded, stream, piece, mode) && loaded->start != NO_SYNC_FOUND &&
        loaded->bytes.count)
        decode_loaded(decoding, flow);
    vector_return(stream->input->recycler, &decoding->branches);
    packets_free(&decoding->packets, loaded);
    piece_bytes_free(loaded);
    flow->batch.bytes += bytes_held(flow);
    return batch_finish(&flow->batch);
}

struct batch *decode_flow(const struct stream *stream, size_t piece, unsigned wants) {
    file_vector contradicted = {0};
    struct batch *batch =
        decode(stream, piece, &(struct decoding){.wants = wants, .contradicted = &contradicted});
    vector_free(&contradicted);
    return batch;
}

bool etm_survey_piece(const struct stream *stream, size_t piece, file_vector *contradicted) {
    batch_free(decode(stream, piece, &(struct decoding){.is_survey = true, .contradicted = contradicted}));
    return !failed();
}
