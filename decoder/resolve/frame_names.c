#include "decoder/resolve/frame_names.h"

#include "decoder/stream/stream.h"
#include "decoder/symbols/lines.h"

static const char unknown[] = "[unknown]";

static enum code_kind kind_of(const struct mapped_file *file) {
    switch (file->kind) {
    case FILE_KERNEL:
    case FILE_MODULE:
    case FILE_BPF: return CODE_KERNEL;
    case FILE_JIT: return CODE_JIT;
    default: return CODE_USER;
    }
}

struct stack_frame frame_of_place(struct place place) {
    if (!place.mapping)
        return (struct stack_frame){.name = unknown, .kind = CODE_USER};
    const struct mapped_file *file = place.mapping->region.file;
    const char *name = location_symbol_name(place_location(place));
    return (struct stack_frame){
        .name = name ? name : file->label, .binary = file->path, .kind = kind_of(file)};
}

// Outermost first. The outermost scope is the function itself, which is on the stack already.
static const struct call_stack *push_inlined(const struct input *input, struct call_stack_cache *cache,
                                             const struct call_stack *stack, struct binary *binary,
                                             struct scope *scope) {
    if (!scope || !scope->caller)
        return stack;
    stack = push_inlined(input, cache, stack, binary, scope->caller);
    if (!stack)
        return NULL;
    const char *name = scope_name(binary, scope);
    struct stack_frame frame = {.name = name ? name : unknown, .binary = stack->binary, .kind = CODE_INLINED};
    return call_stack_push_cached(input->stacks, cache, stack, frame);
}

const struct call_stack *stack_push_place(const struct input *input, struct call_stack_cache *cache,
                                          const struct call_stack *caller, struct place place) {
    const struct call_stack *stack =
        call_stack_push_cached(input->stacks, cache, caller, frame_of_place(place));
    if (!stack || !input->options->search.shows_inlined)
        return stack;
    struct location location = place_location(place);
    return push_inlined(input, cache, stack, location.binary, location_scope(location));
}
