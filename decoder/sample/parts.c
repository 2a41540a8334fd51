// Expands the lists inside samples into rows. The samples' parser has checked every list's length.
#include "decoder/sample/shared.h"

static bool add_frames(struct sample_batch *batch, const struct sample *sample, struct sample_part part) {
    enum chain_end end;
    if (!sample_find_chain(batch, sample, &end) || !vector_reserve(&batch->parts, batch->chain.count))
        return false;
    if (batch->wants_frame_kinds)
        sample_classify_chain(batch, sample);
    FOR_EACH (frame, &batch->chain) {
        part.frame = *frame;
        part.chain_end = frame == vector_last(&batch->chain) ? end : CHAIN_AS_RECORDED;
        batch->parts.items[batch->parts.count++] = part;
        part.index++;
    }
    return true;
}

static bool add_branches(struct sample_batch *batch, const struct sample *sample, struct sample_part part) {
    uint64_t count = sample->branches ? sample_word(batch, sample->branches) : 0;
    for (; part.index < count; part.index++) {
        part.branch_offset = sample_first_branch(sample) + part.index * BRANCH_ENTRY_SIZE;
        if (!vector_push(&batch->parts, part))
            return false;
    }
    return true;
}

static bool add_registers(struct sample_batch *batch, const struct sample *sample, struct sample_part part) {
    enum machine machine = recording_of_samples(batch)->machine;
    for (part.register_set = REGISTERS_USER; part.register_set <= REGISTERS_INTERRUPT; part.register_set++) {
        struct registers registers = sample_registers(batch, sample, part.register_set);
        for (uint64_t left = registers.mask; left; left &= left - 1, registers.values += 8) {
            part.index = (uint32_t)__builtin_ctzll(left);
            part.value = load_u64(registers.values);
            // Only in a 32-bit process does a slot without a name hold nothing.
            bool exists = registers.abi != ABI_32 || machine == MACHINE_UNKNOWN ||
                          register_name(machine, registers, part.index);
            if (exists && !vector_push(&batch->parts, part))
                return false;
        }
    }
    return true;
}

// A group is a count, the times, and then each member. A lone counter has the times after its value.
static bool add_counters(struct sample_batch *batch, const struct sample *sample, struct sample_part part) {
    if (!sample->counters)
        return true;
    uint64_t format = sample->event->read_format;
    uint32_t times = 8 * (uint32_t)__builtin_popcountll(format & (FORMAT_ENABLED | FORMAT_RUNNING));
    uint32_t stride = 8 + 8 * (uint32_t)__builtin_popcountll(format & (FORMAT_ID | FORMAT_LOST));
    bool is_group = format & FORMAT_GROUP;
    uint64_t count = is_group ? sample_word(batch, sample->counters) : 1;
    uint32_t offset = sample->counters + (is_group ? 8 + times : 0);
    uint32_t id_distance = is_group ? 8 : 8 + times;
    for (; part.index < count; part.index++, offset += stride) {
        part.value = sample_word(batch, offset);
        part.counter_id_offset = format & FORMAT_ID ? offset + id_distance : 0;
        if (!vector_push(&batch->parts, part))
            return false;
    }
    return true;
}

bool sample_counter_time(const struct sample_batch *batch, const struct sample *sample, uint64_t which,
                         uint64_t *time) {
    uint64_t format = sample->event->read_format;
    if (!(format & which))
        return false;
    bool is_second = which == FORMAT_RUNNING && format & FORMAT_ENABLED;
    *time = sample_word(batch, sample->counters + (is_second ? 16 : 8));
    return true;
}

static bool read_formats(void *subject) {
    const struct sample_batch *batch = subject;
    shared_of(batch)->formats = tracepoint_formats_read(recording_of_samples(batch));
    return shared_of(batch)->formats != NULL;
}

const struct tracepoint_format *sample_format(struct sample_batch *batch, const struct sample *sample) {
    struct samples_shared *shared = shared_of(batch);
    if (!sample->raw || !is_tracepoint(sample->event) ||
        !run_once(&shared->formats_read, read_formats, batch))
        return NULL;
    return tracepoint_format_of(shared->formats, sample->event);
}

static bool add_fields(struct sample_batch *batch, const struct sample *sample, struct sample_part part) {
    const struct tracepoint_format *format = sample_format(batch, sample);
    for (; format && part.index < format->field_count; part.index++) {
        part.field = &format->fields[part.index];
        if (!vector_push(&batch->parts, part))
            return false;
    }
    return !failed();
}

static bool add_parts_of(struct sample_batch *batch, uint32_t number, enum wants kind) {
    const struct sample *sample = &batch->samples.items[number];
    struct sample_part part = {.sample = number};
    switch (kind) {
    case WANT_FRAMES: return add_frames(batch, sample, part);
    case WANT_BRANCH_STACKS: return add_branches(batch, sample, part);
    case WANT_COUNTERS: return add_counters(batch, sample, part);
    case WANT_REGISTERS: return add_registers(batch, sample, part);
    case WANT_FIELDS: return add_fields(batch, sample, part);
    default: return true;
    }
}

bool sample_add_parts(struct sample_batch *batch, enum wants kind) {
    bool ok = vector_borrow(batch->batch.stream->input->recycler, &batch->parts, batch->bytes.count / 16);
    for (uint32_t number = 0; ok && number < batch->samples.count; number++)
        ok = add_parts_of(batch, number, kind);
    return ok;
}
