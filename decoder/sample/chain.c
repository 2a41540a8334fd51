// Puts a sample's call chain together, from what the kernel walked and what else the sample holds.
#include "decoder/sample/sample.h"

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

// The hardware's stack of open calls replaces the user frames that the kernel guessed from the frame pointer.
static bool add_open_calls(struct sample_batch *batch, const struct sample *sample) {
    frame_vector *chain = &batch->chain;
    size_t first = first_user_frame(chain);
    if (first < chain->count)
        chain->count = first + 1;
    else if (sample->mode == MODE_USER &&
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

bool sample_find_chain(struct sample_batch *batch, const struct sample *sample, enum chain_end *end) {
    batch->chain.count = 0;
    *end = CHAIN_AS_RECORDED;
    if (!add_recorded_frames(batch, sample))
        return false;
    if (sample->branches && sample_branches_are_calls(sample))
        return add_open_calls(batch, sample);
    return true;
}
