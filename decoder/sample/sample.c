#include "decoder/sample/shared.h"

// A sample record that is being read. `base` is the start of the batch's bytes.
struct parse {
    struct reader body;
    const uint8_t *base;
    uint64_t type;
};

static uint64_t field(struct parse *parse, uint64_t bit) {
    return parse->type & bit ? read_u64(&parse->body) : 0;
}

static uint32_t here(const struct parse *parse) {
    return (uint32_t)(parse->body.at - parse->base);
}

static uint32_t skip_counters(struct parse *parse, uint64_t format) {
    uint32_t start = here(parse);
    uint64_t count = format & FORMAT_GROUP ? read_u64(&parse->body) : 1;
    read_array(&parse->body, (uint64_t)__builtin_popcountll(format & (FORMAT_ENABLED | FORMAT_RUNNING)), 8);
    read_array(&parse->body, count, 8 + 8 * (size_t)__builtin_popcountll(format & (FORMAT_ID | FORMAT_LOST)));
    return start;
}

static uint32_t skip_list(struct parse *parse, size_t extra, size_t item_size) {
    uint32_t start = here(parse);
    uint64_t count = read_u64(&parse->body);
    read_bytes(&parse->body, extra);
    read_array(&parse->body, count, item_size);
    return start;
}

static uint32_t skip_registers(struct parse *parse, uint64_t bit, uint64_t mask) {
    uint32_t start = here(parse);
    return field(parse, bit) && read_array(&parse->body, (uint64_t)__builtin_popcountll(mask), 8) ? start : 0;
}

// The room for the copy, the copy, and how much of the room it fills.
static uint32_t skip_user_stack(struct parse *parse) {
    uint32_t start = here(parse);
    uint64_t room = field(parse, SAMPLE_USER_STACK);
    if (!room)
        return 0;
    read_bytes(&parse->body, room);
    read_u64(&parse->body);
    return start;
}

static void parse_lists(struct parse *parse, struct sample *sample) {
    const struct event *event = sample->event;
    sample->counters = sample->frames = sample->raw = sample->branches = 0;
    if (parse->type & SAMPLE_READ)
        sample->counters = skip_counters(parse, event->read_format);
    if (parse->type & SAMPLE_CALLCHAIN)
        sample->frames = skip_list(parse, 0, 8);
    if (parse->type & SAMPLE_RAW) {
        sample->raw = here(parse);
        read_bytes(&parse->body, read_u32(&parse->body));
    }
    if (parse->type & SAMPLE_BRANCH_STACK)
        sample->branches =
            skip_list(parse, event->branch_sample_type & BRANCH_HARDWARE_INDEX ? 8 : 0,
                      BRANCH_ENTRY_SIZE + (event->branch_sample_type & BRANCH_COUNTERS ? 8 : 0));
    sample->registers[REGISTERS_USER] = skip_registers(parse, SAMPLE_USER_REGISTERS, event->user_registers);
    sample->user_stack = skip_user_stack(parse);
}

static bool parse_sample(struct parse *parse, struct sample *sample) {
    const struct event *event = sample->event;
    field(parse, SAMPLE_IDENTIFIER);
    sample->pc = field(parse, SAMPLE_IP);
    uint64_t ids = parse->type & SAMPLE_TID ? read_u64(&parse->body) : UINT64_MAX;
    sample->who.pid = (int32_t)ids;
    sample->who.tid = (int32_t)(ids >> 32);
    sample->time = (int64_t)field(parse, SAMPLE_TIME);
    sample->address = field(parse, SAMPLE_ADDRESS);
    field(parse, SAMPLE_ID);
    field(parse, SAMPLE_STREAM_ID);
    sample->who.cpu = parse->type & SAMPLE_CPU ? (int32_t)read_u64(&parse->body) : UNKNOWN_ID;
    sample->period = parse->type & SAMPLE_PERIOD ? read_u64(&parse->body) : event->period;
    parse_lists(parse, sample);
    sample->weight = field(parse, SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT);
    sample->data_source = field(parse, SAMPLE_DATA_SOURCE);
    field(parse, SAMPLE_TRANSACTION);
    sample->registers[REGISTERS_INTERRUPT] =
        skip_registers(parse, SAMPLE_INTERRUPT_REGISTERS, event->interrupt_registers);
    sample->physical_address = field(parse, SAMPLE_PHYSICAL_ADDRESS);
    sample->cgroup = field(parse, SAMPLE_CGROUP_ID);
    return !parse->body.overrun;
}

// Neighbouring samples are mostly of one thread.
struct recent_thread {
    int32_t pid, tid;
    struct window valid;
    struct who who;
};

// A host kernel may run at EL1 or EL2, and a sample does not say which.
static void identify(const struct stream *stream, struct sample *sample, struct recent_thread *recent) {
    int32_t cpu = sample->who.cpu, pid = sample->who.pid, tid = sample->who.tid;
    if (pid != recent->pid || tid != recent->tid || sample->moment < recent->valid.since ||
        sample->moment > recent->valid.until) {
        *recent = (struct recent_thread){.pid = pid, .tid = tid, .valid = {MOMENT_FIRST, MOMENT_LAST}};
        recent->who = who_at(stream, UNKNOWN_ID, pid, tid, sample->moment, &recent->valid);
        if (!recent->who.comm) // an unknown thread has no lifetime to go by
            recent->valid = (struct window){sample->moment, sample->moment};
    }
    sample->who = recent->who;
    sample->who.cpu = sample->who.stream_number = cpu;
    enum machine machine = stream->input->recording->machine;
    bool is_arm = machine == MACHINE_ARM || machine == MACHINE_ARM64;
    if (is_arm && (sample->mode == MODE_USER || sample->mode == MODE_GUEST_USER))
        sample->who.el = 0;
}

static int64_t moment_of(const struct recording *recording, const struct sample *sample,
                         int64_t record_number) {
    if (!recording->timed)
        return record_number;
    return sample_has(sample, SAMPLE_TIME) ? sample->time : recording->latest;
}

static bool add_sample(struct sample_batch *batch, const struct sample_block *block, const uint8_t *at,
                       int64_t number, struct recent_thread *recent) {
    const struct recording *recording = batch->batch.stream->input->recording;
    if (!vector_reserve(&batch->samples, 1))
        return false;
    struct record record = record_at(at);
    struct sample *sample = &batch->samples.items[batch->samples.count];
    sample->event = event_of_record(recording, &record);
    sample->mode = record.misc & MISC_MODE;
    sample->offset = (uint32_t)(at - batch->bytes.items);
    sample->stack = NULL;
    struct parse parse = {.body = record.body,
                          .base = batch->bytes.items,
                          .type = sample->event ? sample->event->sample_type : 0};
    if (!sample->event || !parse_sample(&parse, sample))
        return notes_add(&batch->batch.notes, (struct note){.kind = NOTE_damaged_record,
                                                            .cpu = UNKNOWN_ID,
                                                            .offset = block->bytes.offset + sample->offset,
                                                            .amount = record.size,
                                                            .subject = "sample"});
    sample->moment = moment_of(recording, sample, number);
    identify(batch->batch.stream, sample, recent);
    batch->samples.count++;
    return true;
}

static bool read_samples(struct sample_batch *batch, const struct sample_block *block) {
    struct recycler *recycler = batch->batch.stream->input->recycler;
    if (!vector_borrow(recycler, &batch->bytes, block->bytes.size + 1) ||
        !vector_borrow(recycler, &batch->samples, block->sample_count) ||
        !file_read_onto(block->bytes.file, block->bytes.offset, block->bytes.size, &batch->bytes))
        return false;
    int64_t number = block->first_record;
    struct recent_thread recent = {.valid = {MOMENT_LAST, MOMENT_FIRST}};
    for (struct reader reader = reader_of(batch->bytes.items, batch->bytes.count);
         reader.left >= RECORD_HEADER_SIZE; number++) {
        struct record record = record_at(reader.at);
        const uint8_t *at = read_bytes(&reader, MAX(record.size, RECORD_HEADER_SIZE));
        if (at && record.type == RECORD_SAMPLE && !add_sample(batch, block, at, number, &recent))
            return false;
    }
    return true;
}

static void destroy(struct batch *base) {
    struct sample_batch *batch = (struct sample_batch *)base;
    vector_return(base->stream->input->recycler, &batch->bytes);
    vector_return(base->stream->input->recycler, &batch->samples);
    vector_return(base->stream->input->recycler, &batch->parts);
    vector_free(&batch->chain);
    vector_free(&batch->kept_unwinding);
    free(batch->data_fields);
}

static bool note_missing_format(struct sample_batch *batch, const struct sample *sample) {
    if (!sample->raw || !is_tracepoint(sample->event) || sample_format(batch, sample))
        return true;
    struct note note = {.kind = NOTE_no_tracepoint_format,
                        .cpu = UNKNOWN_ID,
                        .offset = NO_OFFSET,
                        .amount = 1,
                        .subject = sample->event->name};
    return !failed() && notes_add(&batch->batch.notes, note);
}

static bool fill_batch(struct sample_batch *batch, unsigned wants) {
    if (!read_samples(batch, &recording_of_samples(batch)->sample_blocks.items[batch->batch.piece]))
        return false;
    for (size_t i = 0; wants & WANT_NOTES && i < batch->samples.count; i++)
        if (!sample_note_cut_chain(batch, &batch->samples.items[i]) ||
            !note_missing_format(batch, &batch->samples.items[i]))
            return false;
    enum wants kind = wants & WANT_ROW_KIND;
    batch->wants_frame_kinds = wants & WANT_STACKS;
    if (kind != WANT_RECORDS)
        return sample_add_parts(batch, kind);
    return !(wants & WANT_STACKS) || sample_make_stacks(batch);
}

static struct batch *decode(const struct stream *stream, size_t piece, unsigned wants) {
    struct sample_batch *batch = batch_new(sizeof *batch, stream, piece, destroy);
    if (!batch)
        return NULL;
    enum wants kind = wants & WANT_ROW_KIND;
    fill_batch(batch, wants);
    batch->batch.count = kind == WANT_RECORDS ? batch->samples.count : batch->parts.count;
    batch->batch.bytes +=
        vector_bytes(&batch->bytes) + vector_bytes(&batch->samples) + vector_bytes(&batch->parts);
    return batch_finish(&batch->batch);
}

// An event that happened to take no sample gives an empty table, not an error.
static bool is_in(const struct recording *recording) {
    FOR_EACH (event, &recording->events)
        if (!recording_has_any_trace(recording) && !starts_with((*event)->name, "dummy"))
            return true;
    return recording->sample_count > 0;
}

static bool plan(struct input *input) {
    input->source_details[SOURCE_SAMPLES] = NEW(struct samples_shared);
    if (!input->source_details[SOURCE_SAMPLES])
        return false;
    struct stream stream = {.input = input,
                            .number = UNKNOWN_ID,
                            .cpu = UNKNOWN_ID,
                            .tid = UNKNOWN_ID,
                            .piece_count = input->recording->sample_blocks.count};
    return !stream.piece_count || vector_push(&input->streams[SOURCE_SAMPLES], stream);
}

static void release(struct input *input) {
    struct samples_shared *shared = input->source_details[SOURCE_SAMPLES];
    if (!shared)
        return;
    while (shared->spare_caches) {
        struct spare_cache *spare = shared->spare_caches;
        shared->spare_caches = spare->next;
        free(spare);
    }
    tracepoint_formats_free(shared->formats);
    free(shared);
}

static bool is_in_time_order(const struct stream *stream) {
    (void)stream;
    return false;
}

static bool time_span(const struct stream *stream, size_t piece, struct window *span) {
    const struct sample_block *block = &stream->input->recording->sample_blocks.items[piece];
    *span = (struct window){block->has_untimed ? MOMENT_FIRST : block->earliest, block->latest};
    return true;
}

// A guest's addresses are not expected to have names.
static struct place place_of_row(struct batch *base, size_t row) {
    struct sample_batch *batch = (struct sample_batch *)base;
    const struct sample *sample = &batch->samples.items[row];
    return is_host_mode(sample->mode) ? sample_own_place(batch, sample) : (struct place){0};
}

const struct source sample_source = {
    .kind = SOURCE_SAMPLES,
    .name = "ordinary samples",
    .how_to_record = "perf record -e cycles -- COMMAND",
    .is_in = is_in,
    .has_unordered_times = true,
    .plan = plan,
    .release = release,
    .is_in_time_order = is_in_time_order,
    .time_span = time_span,
    .decode = decode,
    .place_of = place_of_row,
};
