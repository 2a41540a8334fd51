// Expands the lists inside samples into rows. The samples' parser has checked every list's length.
#include "decoder/sample/sample.h"

enum { FIRST_MARKER = -4095, MARKER_DEFERRED = -640 };

static uint64_t word_at(const struct sample_batch *batch, size_t offset) {
    return load_u64(batch->bytes.items + offset);
}

static enum cpu_mode mode_after(int64_t marker) {
    switch (marker) {
    case -32: return MODE_HYPERVISOR;
    case -128: return MODE_KERNEL;
    case -512: return MODE_USER;
    case -2048:
    case -2176: return MODE_GUEST_KERNEL;
    case -2560: return MODE_GUEST_USER;
    default: return MODE_UNKNOWN;
    }
}

static bool add_frames(struct sample_batch *batch, const struct sample *sample, struct sample_part part) {
    const uint8_t *chain = batch->bytes.items + sample->frames;
    bool is_deferred_part = false;
    part.detail = (uint8_t)sample->mode;
    for (uint64_t i = 1; i <= load_u64(chain); i++) {
        part.value = load_u64(chain + 8 * i);
        if (part.value < (uint64_t)FIRST_MARKER) {
            if (!vector_push(&batch->parts, part))
                return false;
            part.index++;
        } else if ((int64_t)part.value != MARKER_DEFERRED) {
            part.detail = (uint8_t)mode_after((int64_t)part.value);
        } else { // a cookie follows, and a later record has the user's frames
            const struct map *deferred = &batch->batch.stream->input->recording->deferred_chains;
            chain = is_deferred_part || i == load_u64(chain) ? NULL
                                                             : map_get(deferred, load_u64(chain + 8 * i + 8));
            if (!chain)
                break;
            is_deferred_part = true;
            part.detail = MODE_USER;
            i = 0;
        }
    }
    return true;
}

static bool add_branches(struct sample_batch *batch, const struct sample *sample, struct sample_part part) {
    part.offset = sample->branches + (sample->event->branch_sample_type & BRANCH_HARDWARE_INDEX ? 16 : 8);
    for (; part.index < word_at(batch, sample->branches); part.index++, part.offset += BRANCH_ENTRY_SIZE)
        if (!vector_push(&batch->parts, part))
            return false;
    return true;
}

static bool add_registers(struct sample_batch *batch, const struct sample *sample, struct sample_part part) {
    enum machine machine = batch->batch.stream->input->recording->machine;
    for (part.detail = REGISTERS_USER; part.detail <= REGISTERS_INTERRUPT; part.detail++) {
        struct registers registers = sample_registers(batch, sample, part.detail);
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

static bool add_counters(struct sample_batch *batch, const struct sample *sample, struct sample_part part) {
    uint64_t format = sample->event->read_format;
    uint32_t times = 8 * (uint32_t)__builtin_popcountll(format & (FORMAT_ENABLED | FORMAT_RUNNING));
    uint32_t stride = 8 + 8 * (uint32_t)__builtin_popcountll(format & (FORMAT_ID | FORMAT_LOST));
    bool is_group = format & FORMAT_GROUP;
    uint32_t offset = sample->counters + (is_group ? 8 + times : 0);
    for (; part.index < (is_group ? word_at(batch, sample->counters) : 1); part.index++, offset += stride) {
        part.value = word_at(batch, offset);
        part.offset = format & FORMAT_ID ? offset + 8 + (is_group ? 0 : times) : 0;
        if (!vector_push(&batch->parts, part))
            return false;
    }
    return true;
}

bool sample_counter_time(const struct sample_batch *batch, const struct sample *sample, int which,
                         uint64_t *time) {
    uint64_t format = sample->event->read_format;
    if (!(format & (which ? FORMAT_RUNNING : FORMAT_ENABLED)))
        return false;
    *time = word_at(batch, sample->counters + (which && format & FORMAT_ENABLED ? 16 : 8));
    return true;
}

bool sample_add_parts(struct sample_batch *batch, enum wants kind) {
    bool ok = vector_borrow(batch->batch.stream->input->recycler, &batch->parts, batch->bytes.count / 8);
    for (uint32_t i = 0; ok && i < batch->samples.count; i++) {
        const struct sample *sample = &batch->samples.items[i];
        struct sample_part part = {.sample = i};
        if (kind == WANT_FRAMES && sample->frames)
            ok = add_frames(batch, sample, part);
        else if (kind == WANT_BRANCH_STACKS && sample->branches)
            ok = add_branches(batch, sample, part);
        else if (kind == WANT_COUNTERS && sample->counters)
            ok = add_counters(batch, sample, part);
        else if (kind == WANT_REGISTERS)
            ok = add_registers(batch, sample, part);
    }
    return ok;
}
