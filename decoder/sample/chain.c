// Puts a sample's call chain together, from what the kernel walked and what else the sample holds.
#include "decoder/sample/user_state.h"
#include "decoder/unwind/unwind.h"

enum { A64_SIZE = 4 };

// In a recorded chain, these set the mode of the addresses after them.
enum marker {
    MARKER_HYPERVISOR = -32,
    MARKER_KERNEL = -128,
    MARKER_USER = -512,
    MARKER_DEFERRED = -640,
    MARKER_GUEST = -2048,
    MARKER_GUEST_KERNEL = -2176,
    MARKER_GUEST_USER = -2560,
    LOWEST_MARKER = -4095,
};

static enum cpu_mode mode_after(int64_t marker) {
    switch (marker) {
    case MARKER_HYPERVISOR: return MODE_HYPERVISOR;
    case MARKER_KERNEL: return MODE_KERNEL;
    case MARKER_USER: return MODE_USER;
    case MARKER_GUEST:
    case MARKER_GUEST_KERNEL: return MODE_GUEST_KERNEL;
    case MARKER_GUEST_USER: return MODE_GUEST_USER;
    default: return MODE_UNKNOWN;
    }
}

// `list` is a count and that many words. The first address of each mode is where that mode was interrupted,
// and the others are return addresses, except that simpleperf has already moved those back into their calls.
// Sets `*deferred` to the list that a later record holds for the rest, if there is one.
static bool add_list(struct sample_batch *batch, const uint8_t *list, enum cpu_mode mode,
                     const uint8_t **deferred) {
    const struct recording *recording = recording_of_samples(batch);
    uint64_t count = load_u64(list);
    if (!vector_reserve(&batch->chain, count))
        return false;
    struct frame frame = {.mode = (uint8_t)mode, .origin = FRAME_RECORDED};
    for (uint64_t i = 1; i <= count; i++) {
        frame.address = load_u64(list + 8 * i);
        if ((int64_t)frame.address == MARKER_DEFERRED) {
            if (i < count)
                *deferred = map_get(&recording->deferred_chains, load_u64(list + 8 * (i + 1)));
            break;
        }
        if (frame.address >= (uint64_t)LOWEST_MARKER) {
            frame =
                (struct frame){.mode = (uint8_t)mode_after((int64_t)frame.address), .origin = FRAME_RECORDED};
        } else {
            batch->chain.items[batch->chain.count++] = frame;
            frame.is_return_address = recording->container != CONTAINER_SIMPLEPERF;
        }
    }
    return true;
}

static bool add_recorded_frames(struct sample_batch *batch, const struct sample *sample) {
    const uint8_t *deferred = NULL, *deferred_again = NULL;
    if (sample->frames && !add_list(batch, batch->bytes.items + sample->frames, sample->mode, &deferred))
        return false;
    return !deferred || add_list(batch, deferred, MODE_USER, &deferred_again);
}

// The chain's length if it has no user frame.
static size_t first_user_frame(const frame_vector *chain) {
    size_t index = 0;
    while (index < chain->count && chain->items[index].mode != MODE_USER)
        index++;
    return index;
}

// During an exec, the user's registers are still those of the program before.
static bool is_between_programs(struct sample_batch *batch, const struct sample *sample, uint64_t user_pc) {
    return sample->mode == MODE_KERNEL && !sample_place(batch, sample, user_pc, MODE_USER).mapping;
}

// The hardware's stack of open calls replaces the user frames that the kernel guessed from the frame pointer.
static bool add_open_calls(struct sample_batch *batch, const struct sample *sample) {
    frame_vector *chain = &batch->chain;
    size_t first = first_user_frame(chain);
    if (first < chain->count && is_between_programs(batch, sample, chain->items[first].address)) {
        chain->count = first;
        return !failed();
    }
    // With precise sampling, the sample's pc is exact and the chain's a little late.
    chain->count = sample->mode == MODE_USER ? first : MIN(first + 1, chain->count);
    if (sample->mode == MODE_USER &&
        !vector_push(chain, (struct frame){.address = sample->pc, .mode = MODE_USER}))
        return false;
    uint32_t entry = sample_first_branch(sample);
    for (uint64_t left = sample_word(batch, sample->branches); left > 0; left--, entry += BRANCH_ENTRY_SIZE) {
        struct frame call = {.address = sample_word(batch, entry + BRANCH_FROM),
                             .mode = MODE_USER,
                             .origin = FRAME_BRANCH_STACK};
        if (call.address && !vector_push(chain, call))
            return false;
    }
    return true;
}

static struct unwind_context context_of(struct sample_batch *batch, const struct sample *sample) {
    return (struct unwind_context){
        .who = &sample->who, .moment = sample->moment, .mappings = &batch->mappings};
}

// A leaf function keeps no frame record, so the kernel's walk skips its caller. perf records the link
// register for that, and the unwinding tables say whether it still holds the return address.
static bool restore_caller_of_leaf(struct sample_batch *batch, const struct sample *sample, size_t leaf) {
    struct registers registers = sample_registers(batch, sample, REGISTERS_USER);
    struct frame caller = {.mode = MODE_USER, .origin = FRAME_LINK_REGISTER, .is_return_address = true};
    bool is_arm64 = recording_of_samples(batch)->machine == MACHINE_ARM64 && registers.abi != ABI_32;
    if (!is_arm64 || !registers_get(registers, ARM64_LR, &caller.address) || !caller.address)
        return true;
    frame_vector *chain = &batch->chain;
    struct unwind_context context = context_of(batch, sample);
    caller.address = without_signature(&context, caller.address);
    size_t next = leaf + 1;
    bool is_there = next < chain->count && caller.address - chain->items[next].address <= A64_SIZE;
    if (is_there || !returns_by_link_register(&context, chain->items[leaf].address))
        return !failed();
    if (!vector_reserve(chain, 1))
        return false;
    memmove(chain->items + next + 1, chain->items + next, (chain->count - next) * sizeof caller);
    chain->items[next] = caller;
    chain->count++;
    return true;
}

// As the chains that simpleperf unwinds itself have them.
static void move_into_calls(frame_vector *chain, size_t first, enum architecture architecture) {
    static const uint8_t distances[] = {
        [ARCH_ARM64] = A64_SIZE, [ARCH_ARM] = 2, [ARCH_X86_64] = 1, [ARCH_X86] = 1};
    for (struct frame *frame = chain->items + first; frame < chain->items + chain->count; frame++) {
        frame->address -= frame->is_return_address ? distances[architecture] : 0;
        frame->is_return_address = false;
    }
}

static bool add_unwound_frames(struct sample_batch *batch, const struct sample *sample, enum chain_end *end) {
    struct thread_state state;
    if (!is_host_mode(sample->mode) || !sample_user_state(batch, sample, &state))
        return true;
    struct unwind_context context = context_of(batch, sample);
    if (is_between_programs(batch, sample, state.pc))
        return !failed();
    if (sample->mode == MODE_KERNEL && !state.stack_size && batch->chain.count) { // the process is exiting
        *end = CHAIN_DUMP_ENDED;
        return true;
    }
    struct frame in_kernel = {.address = sample->pc, .mode = MODE_KERNEL};
    if (!batch->chain.count && sample->mode == MODE_KERNEL && !vector_push(&batch->chain, in_kernel))
        return false;
    size_t first = batch->chain.count;
    if (!unwind(&context, &state, &batch->chain, end))
        return false;
    if (recording_of_samples(batch)->container == CONTAINER_SIMPLEPERF)
        move_into_calls(&batch->chain, first, state.architecture);
    return true;
}

// Files that the device lacked may be at hand here. The longer of the two chains stays.
static bool retry_failed_unwinding(struct sample_batch *batch, const struct sample *sample,
                                   enum chain_end *end) {
    struct failed_unwinding kept;
    if (!sample_failed_unwinding(batch, sample, &kept) || !kept.has_state)
        return !failed();
    frame_vector *chain = &batch->chain;
    size_t first = first_user_frame(chain), recorded = chain->count;
    struct unwind_context context = context_of(batch, sample);
    enum chain_end own_end;
    if (!unwind(&context, &kept.state, chain, &own_end))
        return false;
    size_t found = chain->count - recorded;
    if (found <= recorded - first) {
        chain->count = recorded;
        return true;
    }
    memmove(chain->items + first, chain->items + recorded, found * sizeof *chain->items);
    chain->count = first + found;
    move_into_calls(chain, first, kept.state.architecture);
    *end = own_end;
    return true;
}

bool sample_find_chain(struct sample_batch *batch, const struct sample *sample, enum chain_end *end) {
    batch->chain.count = 0;
    *end = CHAIN_AS_RECORDED;
    if (!add_recorded_frames(batch, sample))
        return false;
    if (sample->branches && sample_branches_are_calls(sample))
        return add_open_calls(batch, sample);
    if (!sample->registers[REGISTERS_USER])
        return !recording_of_samples(batch)->unwinding_results.count ||
               retry_failed_unwinding(batch, sample, end);
    size_t first = first_user_frame(&batch->chain);
    if (first < batch->chain.count)
        return restore_caller_of_leaf(batch, sample, first);
    return add_unwound_frames(batch, sample, end);
}

static enum note_kind note_for(enum chain_end end) {
    switch (end) {
    case CHAIN_DUMP_ENDED: return NOTE_stack_dump_ended;
    case CHAIN_NO_BINARY: return NOTE_stack_without_binary;
    default: return NOTE_stack_without_rule;
    }
}

static bool note_failed_unwinding(struct sample_batch *batch, const struct sample *sample) {
    struct failed_unwinding kept;
    if (!sample_failed_unwinding(batch, sample, &kept) || !kept.error)
        return !failed();
    return notes_add(&batch->batch.notes, (struct note){.kind = NOTE_recorder_unwinding_failed,
                                                        .cpu = UNKNOWN_ID,
                                                        .offset = NO_OFFSET,
                                                        .amount = 1,
                                                        .subject = unwinding_error_name(kept.error)});
}

bool sample_note_cut_chain(struct sample_batch *batch, const struct sample *sample) {
    if (!note_failed_unwinding(batch, sample))
        return false;
    enum chain_end end = CHAIN_AS_RECORDED;
    if (sample_has(sample, SAMPLE_USER_STACK) && !sample_find_chain(batch, sample, &end))
        return false;
    if (end == CHAIN_AS_RECORDED || end == CHAIN_COMPLETE)
        return true;
    struct note note = {.kind = note_for(end), .cpu = UNKNOWN_ID, .offset = NO_OFFSET, .amount = 1};
    struct place last = sample_frame_place(batch, sample, *vector_last(&batch->chain));
    if (last.mapping && end != CHAIN_DUMP_ENDED)
        note.subject = last.mapping->region.file->path;
    return notes_add(&batch->batch.notes, note);
}
