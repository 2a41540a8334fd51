#include "decoder/trace/trace.h"

#include "decoder/base/cancellation.h"
#include "decoder/etm/flow.h"
#include "decoder/etm/saved_index.h"
#include "decoder/sample/sample.h"
#include "decoder/spe/spe.h"

#include <glob.h>
#include <inttypes.h>
#include <unistd.h>

enum { INDEX_BYTES_PER_PIECE = 160 };

const struct source *const sources[SOURCE_COUNT] = {&etm_source, &spe_source, &sample_source};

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
    free(trace->path);
    free(trace);
}

static bool add_input(struct trace *trace, const char *path) {
    struct input *input = NEW(struct input);
    if (!input || !vector_push(&trace->inputs, input)) {
        free(input);
        return false;
    }
    *input = (struct input){.recording = recording_open(path, &trace->options),
                            .options = &trace->options,
                            .recycler = &trace->recycler,
                            .workers = trace->workers,
                            .stacks = trace->stacks,
                            .number = trace->inputs.count - 1};
    if (!input->recording || !processes_build(&input->processes, input->recording) ||
        !binaries_attach(&trace->binaries, input->recording))
        return false;
    for (size_t kind = 0; kind < SOURCE_COUNT; kind++)
        if (sources[kind]->is_in(input->recording) && !sources[kind]->plan(input))
            return false;
    if (trace->is_glob)
        FOR_EACH (file, &input->recording->files)
            file_park(*file);
    return keep_going();
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

// Sorted by bytes, so that ids do not depend on the host's locale.
static int expand(const char *pattern, glob_t *matches) {
    int status = glob(pattern, GLOB_NOSORT | GLOB_TILDE, NULL, matches);
    if (status == 0)
        qsort(matches->gl_pathv, matches->gl_pathc, sizeof *matches->gl_pathv, compare_paths);
    return status;
}

static bool add_inputs(struct trace *trace) {
    trace->is_glob =
        (strpbrk(trace->path, "*?[") || starts_with(trace->path, "~/")) && access(trace->path, F_OK) != 0;
    if (!trace->is_glob)
        return add_input(trace, trace->path);
    glob_t matches = {0};
    int status = expand(trace->path, &matches);
    bool ok =
        status == 0 || (status == GLOB_NOSPACE ? fail_memory() : fail("no file matches %s", trace->path));
    for (size_t i = 0; ok && i < matches.gl_pathc; i++)
        ok = add_input(trace, matches.gl_pathv[i]);
    globfree(&matches);
    return ok;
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

// The kinds of row have separate ids, so they can use the same slots.
void trace_number_from(struct trace *trace, uint64_t first_slot) {
    int32_t stream_number = 0;
    trace->first_slot = first_slot;
    trace->slot_count = 0;
    FOR_EACH (entry, &trace->inputs) {
        struct input *input = *entry;
        input->first_slot = first_slot + trace->slot_count;
        input->slot_count = 0;
        FOR_EACH (space, &input->processes.spaces)
            (*space)->first_id = (int64_t)((input->first_slot + input->slot_count++) << SLOT_SHIFT);
        for (size_t kind = 0; kind < SOURCE_COUNT; kind++) {
            uint64_t used = 0;
            FOR_EACH (stream, &input->streams[kind]) {
                stream->number = kind == SOURCE_SAMPLES ? UNKNOWN_ID : stream_number++;
                stream->first_slot = input->first_slot + used;
                used += stream->piece_count;
            }
            input->slot_count = MAX(input->slot_count, used);
        }
        trace->slot_count += input->slot_count;
    }
}

static bool use_saved_index(struct trace *trace) {
    const char *path = trace->options.input.index;
    return !path || saved_index_use(path, trace->inputs.items, trace->inputs.count);
}

static bool fill_trace(struct trace *trace, const char *path, const char *const *assignments, size_t count) {
    trace->path = text_copy(path);
    if (!trace->path || !options_read(&trace->options, assignments, count))
        return false;
    share_out_memory(trace);
    trace->workers = worker_pool_new(trace->options.threads);
    trace->stacks = call_stacks_new(trace->options.memory / 2);
    if (!trace->workers || !trace->stacks || !add_inputs(trace) || !use_saved_index(trace))
        return false;
    trace->budget.limit -= MIN(side_band_size(trace), trace->budget.limit / 4 * 3);
    trace_number_from(trace, 0);
    return true;
}

struct trace *trace_open(const char *path, const char *const *assignments, size_t count) {
    struct trace *trace = NEW(struct trace);
    if (!trace)
        return NULL;
    trace->references = 1;
    if (fill_trace(trace, path, assignments, count))
        return trace;
    trace_release(trace);
    return NULL;
}

bool trace_is_current(const struct trace *trace) {
    FOR_EACH (input, &trace->inputs)
        if (!recording_is_current((*input)->recording))
            return false;
    glob_t matches = {0};
    bool is_current =
        !trace->is_glob || expand(trace->path, &matches) != 0 || matches.gl_pathc == trace->inputs.count;
    globfree(&matches);
    return is_current;
}

static bool describe_source(const struct trace *trace, const struct source *source, const char *separator,
                            byte_vector *text) {
    uint64_t amount = 0;
    bool is_present = false;
    FOR_EACH (input, &trace->inputs) {
        const struct recording *recording = (*input)->recording;
        is_present |= source->is_in(recording);
        amount += source->kind == SOURCE_SAMPLES ? recording->sample_count : 0;
        if (source->kind != SOURCE_SAMPLES)
            amount += recording_trace_size(recording, source->kind == SOURCE_ETM ? TRACE_ETM : TRACE_SPE);
    }
    if (!is_present || source->kind == SOURCE_SAMPLES)
        return !is_present || bytes_format(text, "%s%" PRIu64 " ordinary sample%s", separator, amount,
                                           amount == 1 ? "" : "s");
    if (amount < 10000)
        return bytes_format(text, "%s%s (%" PRIu64 " bytes)", separator, source->name, amount);
    return bytes_format(text, "%s%s (%" PRIu64 " %s)", separator, source->name,
                        amount / (amount < 10000000 ? 1000 : 1000000), amount < 10000000 ? "kB" : "MB");
}

bool trace_describe(const struct trace *trace, byte_vector *text) {
    size_t start = text->count;
    for (size_t kind = 0; kind < SOURCE_COUNT; kind++)
        if (!describe_source(trace, sources[kind], text->count > start ? " and " : "", text))
            return false;
    FOR_EACH (input, &trace->inputs)
        if ((*input)->recording->unsupported_trace)
            return bytes_format(text, "%s%s, which armtrace does not decode (use perf script)",
                                text->count > start ? " and " : "", (*input)->recording->unsupported_trace);
    return text->count > start || bytes_format(text, "only side-band records");
}

bool trace_require(const struct trace *trace, const struct source *source) {
    FOR_EACH (input, &trace->inputs)
        if (source->is_in((*input)->recording))
            return true;
    byte_vector held = {0};
    if (trace_describe(trace, &held))
        fail("%s holds no %s; it holds %s. To record that: %s", trace->path, source->name, (char *)held.items,
             source->how_to_record);
    vector_free(&held);
    return false;
}

const struct input *trace_input_with_slot(const struct trace *trace, uint64_t slot) {
    return trace->inputs
        .items[PARTITION_POINT(i, 1, trace->inputs.count, trace->inputs.items[i]->first_slot <= slot) - 1];
}

const struct mapping *trace_mapping(const struct trace *trace, int64_t id) {
    uint64_t slot = (uint64_t)id >> SLOT_SHIFT;
    const struct input *input = trace_input_with_slot(trace, slot);
    size_t number = slot - input->first_slot, index = (uint32_t)id - (size_t)1;
    struct space *space =
        number < input->processes.spaces.count ? input->processes.spaces.items[number] : NULL;
    return space && (space->built.done || space_build(space)) && index < space->mappings.count
               ? &space->mappings.items[index]
               : NULL;
}

struct binary *trace_binary(struct trace *trace, const char *name) {
    return binaries_find(&trace->binaries, name, trace->path);
}
