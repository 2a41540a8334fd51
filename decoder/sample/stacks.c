// Turns a sample's chain of addresses into a stack of names.
#include "decoder/resolve/frame_names.h"
#include "decoder/sample/shared.h"

static bool is_java(struct frame frame) {
    return frame.kind == FRAME_INTERPRETED || frame.kind == FRAME_JIT;
}

static struct stack_frame named_frame(struct sample_batch *batch, const struct sample *sample, size_t index) {
    return frame_of_place(sample_frame_place(batch, sample, batch->chain.items[index]));
}

static bool is_jni_trampoline(struct stack_frame frame) {
    return ends_with(frame.name, "jni_trampoline");
}

static bool is_in_art(struct stack_frame frame) {
    if (!frame.binary)
        return false;
    return is_jni_trampoline(frame) || ends_with(frame.binary, "/libart.so") ||
           ends_with(frame.binary, "/libartd.so");
}

// Android's runtime puts frames of its own between Java methods. It has others, such as a native method of
// its own or the garbage collector's threads, which are work in their own right. This marks the frames from
// `first` up to `end`, which are all in the runtime, if they are of the first sort.
static void mark_runtime_frames(struct sample_batch *batch, const struct sample *sample, size_t first,
                                size_t end) {
    struct frame *frames = batch->chain.items;
    bool is_called_by_java = end < batch->chain.count && is_java(frames[end]);
    bool calls_java = first > 0 && is_java(frames[first - 1]);
    if (!is_called_by_java && !calls_java)
        return;
    for (size_t i = first; i < end; i++) {
        bool is_native_method = i + 1 < end && is_jni_trampoline(named_frame(batch, sample, i + 1));
        if (!is_native_method)
            frames[i].kind = FRAME_RUNTIME;
    }
}

static enum frame_kind kind_of_code(struct place place) {
    const struct mapped_file *file = place.mapping ? place.mapping->region.file : NULL;
    if (!file || !binary_locate(file->binary))
        return FRAME_NATIVE;
    if (file->kind == FILE_JIT)
        return FRAME_JIT;
    return file->binary->is_bytecode ? FRAME_INTERPRETED : FRAME_NATIVE;
}

static bool may_hold_java(const struct sample_batch *batch) {
    return recording_of_samples(batch)->container == CONTAINER_SIMPLEPERF;
}

void sample_classify_chain(struct sample_batch *batch, const struct sample *sample) {
    frame_vector *chain = &batch->chain;
    FOR_EACH (frame, chain)
        frame->kind = (uint8_t)kind_of_code(sample_frame_place(batch, sample, *frame));
    for (size_t first = 0, end; may_hold_java(batch) && first < chain->count; first = end + 1) {
        end = first;
        while (end < chain->count && is_in_art(named_frame(batch, sample, end)))
            end++;
        mark_runtime_frames(batch, sample, first, end);
    }
}

// The interpreter can hand a method over to its compiled form, which would look like recursion.
static bool repeats_interpreted_caller(struct frame frame, struct place place, struct frame caller,
                                       const struct call_stack *stack) {
    return frame.kind == FRAME_JIT && stack && caller.kind == FRAME_INTERPRETED &&
           strcmp(frame_of_place(place).name, stack->name) == 0;
}

static bool make_stack(struct sample_batch *batch, struct sample *sample, struct call_stack_cache *cache) {
    if (!sample_find_chain(batch, sample, &sample->chain_end))
        return false;
    struct frame only = {.address = sample->pc, .mode = (uint8_t)sample->mode};
    if (!batch->chain.count && sample_has(sample, SAMPLE_IP) && !vector_push(&batch->chain, only))
        return false;
    if (may_hold_java(batch))
        sample_classify_chain(batch, sample);
    const struct call_stack *stack = NULL;
    struct frame caller = {0};
    for (size_t i = batch->chain.count; i-- > 0;) {
        struct frame frame = batch->chain.items[i];
        struct place place = sample_frame_place(batch, sample, frame);
        if (frame.kind == FRAME_RUNTIME || repeats_interpreted_caller(frame, place, caller, stack))
            continue;
        caller = frame;
        stack = stack_push_place(batch->batch.stream->input, cache, stack, place);
        if (!stack)
            return false;
    }
    sample->stack = failed() ? NULL : stack;
    return !failed();
}

static struct spare_cache *borrow_cache(struct samples_shared *shared) {
    pthread_mutex_lock(&shared->lock);
    struct spare_cache *spare = shared->spare_caches;
    if (spare)
        shared->spare_caches = spare->next;
    pthread_mutex_unlock(&shared->lock);
    return spare ? spare : NEW(struct spare_cache);
}

static void return_cache(struct samples_shared *shared, struct spare_cache *spare) {
    pthread_mutex_lock(&shared->lock);
    spare->next = shared->spare_caches;
    shared->spare_caches = spare;
    pthread_mutex_unlock(&shared->lock);
}

static bool make_stacks(struct sample_batch *batch, struct sample *samples, size_t count) {
    struct spare_cache *spare = borrow_cache(shared_of(batch));
    if (!spare)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = make_stack(batch, &samples[i], &spare->cache);
    return_cache(shared_of(batch), spare);
    return ok;
}

const struct call_stack *sample_stack(struct sample_batch *batch, struct sample *sample) {
    if (!sample->stack)
        make_stacks(batch, sample, 1);
    return sample->stack;
}

bool sample_make_stacks(struct sample_batch *batch) {
    return make_stacks(batch, batch->samples.items, batch->samples.count);
}
