#include "decoder/etm/layout.h"

#include "decoder/etm/disassembly.h"
#include "decoder/etm/stack_index.h"

enum lane_kind { LANE_SINK, LANE_CPU, LANE_THREAD, LANE_RAW_THREAD };

// What is needed only while the layout is made.
struct planner {
    struct input *input;
    struct map lane_by_key, unit_by_cpu;
};

static uint64_t key_of(enum lane_kind kind, uint32_t number) {
    return (uint64_t)kind << 32 | number;
}

static uint64_t lane_key(const struct planner *planner, const struct fragment *fragment) {
    const struct recording *recording = planner->input->recording;
    if (!recording->has_processes)
        return key_of(LANE_SINK, fragment->buffer);
    if (recording->per_thread)
        return key_of(fragment->raw ? LANE_RAW_THREAD : LANE_THREAD, (uint32_t)fragment->tid);
    const struct trace_unit *unit = map_get(&planner->unit_by_cpu, (uint32_t)fragment->cpu);
    return fragment->raw ? key_of(LANE_CPU, (uint32_t)fragment->cpu)
                         : key_of(LANE_SINK, unit ? unit->sink : 0);
}

static struct lane *lane_for(struct planner *planner, const struct fragment *fragment) {
    struct etm_layout *layout = etm_layout_of(planner->input);
    uint64_t key = lane_key(planner, fragment);
    struct lane *lane = map_get(&planner->lane_by_key, key);
    if (lane)
        return lane;
    lane = NEW(struct lane);
    if (!lane || !vector_push(&layout->lanes, lane)) {
        free(lane);
        return NULL;
    }
    *lane = (struct lane){.is_raw = fragment->raw, .layout = layout};
    return map_put(&planner->lane_by_key, key, lane) ? lane : NULL;
}

static bool add_chunks(struct lane *lane, const struct fragment *fragment) {
    for (uint64_t start = 0; start < fragment->bytes.size; start += CHUNK_SIZE)
        if (!vector_push(&lane->chunks, (struct chunk){.fragment = fragment, .start = start}))
            return false;
    return true;
}

static bool add_stream(struct input *input, struct lane *lane, const struct trace_unit *unit,
                       size_t pieces_per_chunk) {
    const struct fragment *first = lane->chunks.items[0].fragment;
    struct etm_stream *detail = NEW(struct etm_stream);
    struct stream stream = {.input = input,
                            .cpu = unit ? unit->cpu : UNKNOWN_ID,
                            .tid = unit ? UNKNOWN_ID : first->tid,
                            .piece_count = lane->chunks.count * pieces_per_chunk,
                            .detail = detail};
    if (!input->recording->has_processes)
        stream.buffer = input->recording->buffer_names.items[first->buffer];
    if (!detail || !vector_push(&input->streams[SOURCE_ETM], stream)) {
        free(detail);
        return false;
    }
    *detail = (struct etm_stream){.lane = lane, .unit = unit, .pieces_per_chunk = pieces_per_chunk};
    return true;
}

// Two units cannot share an ID in one sink, nor a raw buffer; the first has it.
static bool has_room_for(const struct lane *lane, const struct trace_unit *unit) {
    int32_t cpu;
    if (lane->is_raw)
        return lane->units.count == 0;
    return unit->trace_id && !lane_unit(lane, NULL, unit->trace_id, &cpu);
}

static bool add_unit_streams(struct planner *planner, const struct trace_unit *unit) {
    const uint64_t keys[] = {key_of(LANE_SINK, unit->sink), key_of(LANE_CPU, (uint32_t)unit->cpu)};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct lane *lane = map_get(&planner->lane_by_key, keys[i]);
        if (!lane || !has_room_for(lane, unit))
            continue;
        if (!vector_push(&lane->units, unit))
            return false;
        if (!is_software_source(unit) && !add_stream(planner->input, lane, unit, 1))
            return false;
    }
    return true;
}

static bool add_streams(struct planner *planner) {
    struct input *input = planner->input;
    size_t units = input->recording->units.count;
    if (input->recording->per_thread) {
        FOR_EACH (lane, &etm_layout_of(input)->lanes)
            if (units && !add_stream(input, *lane, NULL, (*lane)->is_raw ? 1 : MIN(units, MAX_TRACE_ID)))
                return false;
        return true;
    }
    FOR_EACH (unit, &input->recording->units)
        if (!add_unit_streams(planner, unit))
            return false;
    return true;
}

static bool plan_lanes(struct planner *planner) {
    const struct recording *recording = planner->input->recording;
    FOR_EACH (unit, &recording->units)
        if (!map_put(&planner->unit_by_cpu, (uint32_t)unit->cpu, unit))
            return false;
    FOR_EACH (fragment, &recording->fragments) {
        if (fragment->kind != TRACE_ETM)
            continue;
        struct lane *lane = lane_for(planner, fragment);
        if (!lane || !add_chunks(lane, fragment))
            return false;
    }
    return add_streams(planner);
}

bool etm_plan(struct input *input) {
    input->source_details[SOURCE_ETM] = NEW(struct etm_layout);
    if (!etm_layout_of(input))
        return false;
    etm_layout_of(input)->input = input;
    etm_layout_of(input)->disassembly = disassembly_new();
    if (!etm_layout_of(input)->disassembly)
        return false;
    struct planner planner = {.input = input};
    bool ok = plan_lanes(&planner);
    map_free(&planner.lane_by_key);
    map_free(&planner.unit_by_cpu);
    return ok;
}

void etm_release(struct input *input) {
    FOR_EACH (stream, &input->streams[SOURCE_ETM]) {
        struct etm_stream *detail = stream->detail;
        free(detail->times);
        free(detail);
    }
    if (!etm_layout_of(input))
        return;
    FOR_EACH (lane, &etm_layout_of(input)->lanes) {
        vector_free(&(*lane)->chunks);
        vector_free(&(*lane)->units);
        free(*lane);
    }
    vector_free(&etm_layout_of(input)->lanes);
    vector_free(&etm_layout_of(input)->contradicted);
    vector_free(&etm_layout_of(input)->absences);
    disassembly_free(etm_layout_of(input)->disassembly);
    stack_index_release(etm_layout_of(input)->stack_index);
    free(etm_layout_of(input));
}
