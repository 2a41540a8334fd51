#include "decoder/trace/trace.h"

#include "decoder/base/cancellation.h"
#include "decoder/branch_list/branch_list.h"
#include "decoder/etm/flow.h"
#include "decoder/etm/saved_index.h"
#include "decoder/sample/sample.h"
#include "decoder/spe/spe.h"
#include "decoder/symbols/bundled_options.h"
#include "decoder/symbols/images.h"

enum { INDEX_BYTES_PER_PIECE = 160 };

const struct source *const sources[SOURCE_COUNT] = {&etm_source, &spe_source, &sample_source,
                                                    &branch_list_source};

static void input_free(struct input *input) {
    for (size_t kind = 0; kind < SOURCE_COUNT; kind++) {
        if (sources[kind]->release)
            sources[kind]->release(input);
        vector_free(&input->streams[kind]);
    }
    vector_free(&input->facts);
    notes_free(&input->diagnosis);
    processes_free(&input->processes);
    recording_close(input->recording);
    free(input);
}

void trace_release(struct trace *trace) {
    if (!trace || --trace->references > 0)
        return;
    worker_pool_free(trace->workers);
    call_stacks_free(trace->stacks);
    binaries_free(&trace->binaries);
    FOR_EACH (input, &trace->inputs)
        input_free(*input);
    vector_free(&trace->inputs);
    recycler_empty(&trace->recycler);
    options_free(&trace->options);
    trace_path_free(&trace->matches);
    free(trace->path);
    free(trace);
}

static bool plan_sources(struct input *input) {
    for (size_t kind = 0; kind < SOURCE_COUNT; kind++) {
        if (sources[kind]->is_in(input->recording) && !sources[kind]->plan(input))
            return false;
        FOR_EACH (stream, &input->streams[kind])
            stream->source = sources[kind];
    }
    return true;
}

static bool read_mappings(struct input *input, struct options *options) {
    if (!read_bundled_options(input->recording, options) || !recording_add_images(input->recording, options))
        return false;
    for (size_t kind = 0; kind < SOURCE_COUNT; kind++) {
        const struct source *source = sources[kind];
        if (source->read_mappings && source->is_in(input->recording) && !source->read_mappings(input))
            return false;
    }
    return true;
}

static bool add_input(struct trace *trace, const struct path_match *match) {
    struct input *input = NEW(struct input);
    if (!input || !vector_push(&trace->inputs, input)) {
        free(input);
        return false;
    }
    struct recording *recording = recording_open(match->to_open, &trace->options);
    *input = (struct input){.recording = recording,
                            .options = &trace->options,
                            .recycler = &trace->recycler,
                            .workers = trace->workers,
                            .stacks = trace->stacks,
                            .number = trace->inputs.count - 1};
    if (!recording)
        return false;
    recording->path = match->shown;
    if (!read_mappings(input, &trace->options))
        return false;
    if (!processes_build(&input->processes, recording) || !binaries_attach(&trace->binaries, recording) ||
        !plan_sources(input))
        return false;
    if (trace->matches.is_glob)
        FOR_EACH (file, &recording->files)
            file_park(*file);
    return keep_going();
}

static bool add_inputs(struct trace *trace) {
    FOR_EACH (match, &trace->matches.list)
        if (!add_input(trace, match))
            return false;
    return true;
}

// What the recordings' headers left in memory, with a fair guess for the index of their pieces.
static size_t side_band_size(const struct trace *trace) {
    size_t size = 0;
    FOR_EACH (input, &trace->inputs) {
        const struct recording *recording = (*input)->recording;
        size += vector_bytes(&recording->changes) + vector_bytes(&recording->switches) +
                vector_bytes(&recording->sample_blocks) + recording->arena.total +
                (*input)->processes.arena.total;
        FOR_EACH (fragment, &recording->fragments)
            size += sizeof *fragment + INDEX_BYTES_PER_PIECE * (1 + fragment->bytes.size / (64 * KIB));
    }
    return size;
}

static void share_out_memory(struct trace *trace) {
    struct options *options = &trace->options;
    trace->recycler.limit = MIN(options->memory / 8, options->threads * 8 * MIB);
    trace->budget.limit = options->memory / 8 * 5 - MIN(options->threads * 8 * MIB, options->memory / 3);
    trace->binaries.options = options;
}

// The kinds of row have separate ids, so they can use the same slots. Returns how many the input takes.
static uint64_t number_slots(struct input *input, int32_t *next_stream) {
    uint64_t count = 0;
    FOR_EACH (space, &input->processes.spaces)
        (*space)->first_id = (int64_t)((input->first_slot + count++) << SLOT_SHIFT);
    for (size_t kind = 0; kind < SOURCE_COUNT; kind++) {
        uint64_t used = 0;
        FOR_EACH (stream, &input->streams[kind]) {
            stream->number = kind == SOURCE_SAMPLES ? UNKNOWN_ID : (*next_stream)++;
            stream->first_slot = input->first_slot + used;
            used += stream->piece_count;
        }
        count = MAX(count, used);
    }
    return count;
}

static bool number_inputs(struct trace *trace) {
    int32_t next_stream = 0;
    uint64_t next_slot = 0;
    FOR_EACH (input, &trace->inputs) {
        (*input)->first_slot = next_slot;
        (*input)->slot_count = number_slots(*input, &next_stream);
        next_slot += (*input)->slot_count;
    }
    return next_slot <= INT32_MAX ||
           fail("%s has too many pieces to give them ids; open fewer recordings", trace->path);
}

static bool use_saved_index(struct trace *trace) {
    const char *path = trace->options.input.index;
    return !path || saved_index_use(path, trace->inputs.items, trace->inputs.count);
}

static bool fill_trace(struct trace *trace, const struct trace_recipe *recipe) {
    trace->path = text_copy(recipe->path);
    if (!trace->path || !options_read(&trace->options, recipe->assignments, recipe->assignment_count,
                                      recipe->options_directory))
        return false;
    share_out_memory(trace);
    trace->workers = worker_pool_new(trace->options.threads);
    trace->stacks = call_stacks_new(trace->options.memory / 2);
    if (failed() || !trace_path_match(&trace->matches, recipe->path, recipe->path_directory))
        return false;
    if (!add_inputs(trace) || !use_saved_index(trace))
        return false;
    trace->budget.limit -= MIN(side_band_size(trace), trace->budget.limit / 4 * 3);
    return number_inputs(trace);
}

struct trace *trace_open(const struct trace_recipe *recipe) {
    struct trace *trace = NEW(struct trace);
    if (!trace)
        return NULL;
    trace->references = 1;
    if (fill_trace(trace, recipe))
        return trace;
    trace_release(trace);
    return NULL;
}

struct trace *trace_retain(struct trace *trace) {
    trace->references++;
    return trace;
}

bool trace_is_current(const struct trace *trace) {
    FOR_EACH (input, &trace->inputs)
        if (!recording_is_current((*input)->recording))
            return false;
    return trace_path_is_current(&trace->matches) && binaries_are_sound(&trace->binaries);
}

const struct input *trace_input_with_slot(const struct trace *trace, uint64_t slot) {
    return trace->inputs
        .items[PARTITION_POINT(i, 1, trace->inputs.count, trace->inputs.items[i]->first_slot <= slot) - 1];
}

const struct mapping *trace_mapping(const struct trace *trace, int64_t id) {
    uint64_t slot = (uint64_t)id >> SLOT_SHIFT;
    const struct input *input = trace_input_with_slot(trace, slot);
    size_t number = slot - input->first_slot;
    struct space *space =
        number < input->processes.spaces.count ? input->processes.spaces.items[number] : NULL;
    return space ? space_mapping_numbered(space, (uint32_t)id) : NULL;
}

struct place trace_place(const struct trace *trace, struct cell mapping_id, struct cell pc) {
    return (struct place){.mapping = mapping_id.present ? trace_mapping(trace, mapping_id.value) : NULL,
                          .pc = (uint64_t)pc.value,
                          .known = pc.present};
}

struct binary *trace_binary(struct trace *trace, const char *name) {
    return binaries_find(&trace->binaries, name, trace->path);
}
