// Only the return address says which activation a return ends, and only symbols tell a tail call from a jump.
// Whatever fits neither breaks the stack off, and its activations end incomplete.
#include "decoder/etm/calls.h"

enum { MAX_CALL_DEPTH = 1 << 16, MAX_UNWIND_SEARCH = 4096 };
enum entry { ENTRY_UNSEEN, ENTRY_CALL, ENTRY_EXCEPTION, ENTRY_SIGNAL, ENTRY_TRAMPOLINE };
#define NOT_FOUND SIZE_MAX

struct frame {
    struct call call; // while open, its counts are the thread's at entry
    int64_t callee_instructions;
    uint64_t return_address, function_start, function_size;
    enum entry entry;
};

struct thread_calls {
    const struct input *input;
    int32_t tid;
    const struct stream *key_stream, *stream;
    VECTOR(struct frame) frames;
    int64_t instructions, cycles, last_id, time;
    bool has_time, has_cycles, left_by_exception;
    uint64_t next_pc; // where the thread should go on; 0 if unknown
};

struct call_tracker {
    VECTOR(struct thread_calls *) stacks;
    struct map stack_by_thread, paths;
    struct arena arena;
    bool keeps_paths;
    size_t drained;
    // The branch at hand.
    struct thread_calls *stack;
    call_vector *ended;
    const struct who *target_who;
    struct place target;
    int64_t id;
};

struct call_tracker *call_tracker_new(bool keeps_paths) {
    struct call_tracker *tracker = NEW(struct call_tracker);
    if (tracker)
        tracker->keeps_paths = keeps_paths;
    return tracker;
}

void call_tracker_free(struct call_tracker *tracker) {
    if (!tracker)
        return;
    FOR_EACH (stack, &tracker->stacks)
        vector_free(&(*stack)->frames);
    vector_free(&tracker->stacks);
    map_free(&tracker->stack_by_thread);
    map_free(&tracker->paths);
    arena_free(&tracker->arena);
    free(tracker);
}

static bool is_same_path(const void *object, const void *wanted) {
    return memcmp(object, wanted, sizeof(struct call_path)) == 0;
}

static const struct call_path *path_to(struct call_tracker *tracker, const struct call_path *caller) {
    const char *name = location_symbol_name(place_location(tracker->target));
    struct call_path wanted = {caller, name ? name : "[unknown]"};
    uint64_t key = hash_mix(hash_mix(0, (uintptr_t)caller), (uintptr_t)wanted.name);
    struct call_path *path = map_find(&tracker->paths, &key, is_same_path, &wanted);
    if (path)
        return path;
    if (tracker->paths.count * 64 > tracker->stack->input->options->memory / 2)
        fail("etm_call.stack: too many distinct call stacks for the memory option; raise it");
    path = failed() ? NULL : ARENA_NEW(&tracker->arena, struct call_path);
    return path && map_put(&tracker->paths, key, path) ? memcpy(path, &wanted, sizeof wanted) : NULL;
}

bool call_path_format(const struct call_path *path, byte_vector *text) {
    size_t length = 0;
    for (const struct call_path *link = path; link; link = link->caller)
        length += strlen(link->name) + (link->caller != NULL);
    if (!vector_reserve(text, length + 1))
        return false;
    uint8_t *at = text->items + (text->count += length);
    for (; path; path = path->caller) {
        for (size_t i = strlen(path->name); i-- > 0;)
            *--at = path->name[i] == ';' ? ':' : (uint8_t)path->name[i];
        if (path->caller)
            *--at = ';';
    }
    return true;
}

static void pop(struct call_tracker *tracker, bool saw_exit) {
    struct thread_calls *stack = tracker->stack;
    struct frame *frame = &stack->frames.items[--stack->frames.count];
    struct call *call = &frame->call;
    call->end_id = call->migrated ? call->end_id : stack->last_id;
    call->end_ns = stack->time;
    call->instructions = stack->instructions - call->instructions;
    call->self_instructions = call->instructions - frame->callee_instructions;
    call->cycles = stack->cycles - call->cycles;
    call->has_cycles = stack->has_cycles;
    call->is_complete &= saw_exit;
    if (stack->frames.count)
        frame[-1].callee_instructions += call->instructions;
    (void)vector_push(tracker->ended, *call);
}

static void pop_to(struct call_tracker *tracker, size_t depth) {
    while (tracker->stack->frames.count > depth)
        pop(tracker, false);
}

// The run-time range of the function at the target; empty when it has no symbol.
static struct symbol *find_function(struct call_tracker *tracker, uint64_t *start, uint64_t *size) {
    struct location location = place_location(tracker->target);
    struct symbol *symbol = location_symbol(location);
    *start = symbol ? tracker->target.pc - (location.address - symbol->address) : 0;
    *size = symbol ? symbol->end - symbol->address : 0;
    return symbol;
}

static void push(struct call_tracker *tracker, enum entry entry, uint64_t return_address) {
    struct thread_calls *stack = tracker->stack;
    if (stack->frames.count == MAX_CALL_DEPTH)
        pop_to(tracker, 0);
    if (!vector_reserve(&stack->frames, 1))
        return;
    struct frame *frame = &stack->frames.items[stack->frames.count];
    const struct call *caller = stack->frames.count++ ? &frame[-1].call : NULL;
    *frame = (struct frame){.return_address = return_address, .entry = entry};
    frame->call = (struct call){.id = tracker->id,
                                .parent_id = caller ? caller->id : -1,
                                .who = *tracker->target_who,
                                .place = tracker->target,
                                .start_ns = stack->time,
                                .instructions = stack->instructions,
                                .cycles = stack->cycles,
                                .depth = (uint32_t)stack->frames.count - 1,
                                .has_time = stack->has_time,
                                .is_complete = entry != ENTRY_UNSEEN};
    find_function(tracker, &frame->function_start, &frame->function_size);
    if (tracker->keeps_paths)
        frame->call.path = path_to(tracker, caller ? caller->path : NULL);
}

static void start_afresh(struct call_tracker *tracker) {
    pop_to(tracker, 0);
    if (tracker->target.known)
        push(tracker, ENTRY_UNSEEN, 0);
}

// A Thumb call may be two bytes long, and after a signal a system call may be made again.
static bool returns_to(const struct frame *frame, uint64_t pc) {
    uint64_t short_by = frame->return_address - pc;
    return short_by == 0 || short_by == (frame->entry == ENTRY_CALL         ? 2
                                         : frame->entry == ENTRY_TRAMPOLINE ? 4
                                                                            : 0);
}

static bool runs_in(const struct frame *frame, uint64_t pc) {
    return pc - frame->function_start < frame->function_size;
}

static size_t innermost(const struct call_tracker *tracker, size_t below,
                        bool (*matches)(const struct frame *frame, uint64_t pc)) {
    for (size_t i = below; i-- > 0 && below - i <= MAX_UNWIND_SEARCH;)
        if (matches(&tracker->stack->frames.items[i], tracker->target.pc))
            return i;
    return NOT_FOUND;
}

// longjmp and C++ unwinding land in the middle of a function that is still on the stack.
static bool unwind(struct call_tracker *tracker) {
    size_t depth = innermost(tracker, tracker->stack->frames.count - 1, runs_in);
    if (depth != NOT_FOUND)
        pop_to(tracker, depth + 1);
    return depth != NOT_FOUND;
}

static void take_return(struct call_tracker *tracker) {
    struct thread_calls *stack = tracker->stack;
    struct frame top = *vector_last(&stack->frames);
    size_t depth =
        top.entry == ENTRY_SIGNAL ? NOT_FOUND : innermost(tracker, stack->frames.count, returns_to);
    if (depth != NOT_FOUND) {
        pop_to(tracker, depth + 1);
        pop(tracker, depth + 1 == stack->frames.count && stack->frames.items[depth].call.id == top.call.id);
    } else if (top.entry == ENTRY_SIGNAL) {
        pop(tracker, true);
        push(tracker, ENTRY_TRAMPOLINE, top.return_address);
    } else if (top.return_address == 0 || !unwind(tracker)) {
        pop(tracker, top.return_address == 0);
        pop_to(tracker, 0);
    }
    if (!stack->frames.count)
        start_afresh(tracker);
}

static void take_jump(struct call_tracker *tracker, bool is_indirect) {
    struct frame top = *vector_last(&tracker->stack->frames);
    uint64_t start, size;
    struct symbol *symbol = runs_in(&top, tracker->target.pc) ? NULL : find_function(tracker, &start, &size);
    if (!symbol)
        return;
    if (start != tracker->target.pc) {
        if (is_indirect)
            unwind(tracker);
    } else if (!strstr(symbol->mangled_name, ".cold")) { // a tail call: the callee takes the caller's place
        pop(tracker, true);
        push(tracker, top.entry == ENTRY_UNSEEN ? ENTRY_CALL : top.entry, top.return_address);
    }
}

// The thread comes back from the kernel, or from code that could not be followed.
static void resume(struct call_tracker *tracker, uint64_t expected, bool may_be_signal) {
    struct thread_calls *stack = tracker->stack;
    uint64_t pc = tracker->target.pc, start, size;
    if (stack->frames.count && (pc == expected || pc + 4 == expected))
        return;
    size_t depth = innermost(tracker, stack->frames.count, returns_to);
    if (depth != NOT_FOUND && depth + 1 == stack->frames.count &&
        stack->frames.items[depth].entry == ENTRY_TRAMPOLINE)
        pop(tracker, true);
    else if (depth != NOT_FOUND && depth > 0)
        pop_to(tracker, depth);
    else if (may_be_signal && stack->frames.count && find_function(tracker, &start, &size) && start == pc)
        push(tracker, ENTRY_SIGNAL, expected);
    else
        start_afresh(tracker);
}

static bool is_exception(const struct frame *frame, uint64_t pc) {
    (void)pc;
    return frame->entry == ENTRY_EXCEPTION;
}

static void take_exception_return(struct call_tracker *tracker) {
    size_t depth = innermost(tracker, tracker->stack->frames.count, is_exception);
    uint64_t expected = depth == NOT_FOUND ? 0 : tracker->stack->frames.items[depth].return_address;
    pop_to(tracker, depth == NOT_FOUND ? 0 : depth + 1);
    if (depth != NOT_FOUND)
        pop(tracker, true);
    if (tracker->target.known)
        resume(tracker, expected, true);
}

static void take_gap(struct call_tracker *tracker, enum note_kind reason, struct place from) {
    struct thread_calls *stack = tracker->stack;
    bool is_pause = reason == NOTE_trace_on || reason == NOTE_trace_end;
    bool lacks_code = reason == NOTE_no_code || reason == NOTE_no_mapping || reason == NOTE_ambiguous_code;
    if (from.known)
        stack->next_pc = from.pc;
    if (!is_pause && !lacks_code)
        start_afresh(tracker);
    else if (tracker->target.known)
        resume(tracker, stack->next_pc, stack->left_by_exception);
}

static void take_branch(struct call_tracker *tracker, const struct flow *flow, const struct step *branch) {
    struct thread_calls *stack = tracker->stack;
    struct place from = branch_from(flow, branch);
    enum step_kind kind = step_kind(branch);
    uint32_t detail = step_link(flow, branch)->detail;
    if (kind == KIND_GAP) {
        take_gap(tracker, detail, from);
    } else if (kind == KIND_EXCEPTION) {
        stack->next_pc = from.pc + (exception_is_call(flow->unit, detail) ? 4 : 0);
        if (tracker->target.known)
            push(tracker, ENTRY_EXCEPTION, stack->next_pc);
    } else if (kind == KIND_EXCEPTION_RETURN) {
        take_exception_return(tracker);
    } else if (!tracker->target.known) {
        stack->next_pc = 0;
    } else if (kind == KIND_CALL) {
        push(tracker, ENTRY_CALL, from.pc + 4);
    } else if (!stack->frames.count) {
        start_afresh(tracker);
    } else if (kind == KIND_RETURN) {
        take_return(tracker);
    } else {
        take_jump(tracker, branch->link_and_flags & STEP_INDIRECT);
    }
    if (tracker->target.known)
        stack->next_pc = tracker->target.pc;
    stack->left_by_exception =
        !tracker->target.known && (kind == KIND_EXCEPTION || (kind == KIND_GAP && stack->left_by_exception));
}

static bool is_same_thread(const void *object, const void *wanted) {
    const struct thread_calls *a = object, *b = wanted;
    return a->input == b->input && a->tid == b->tid && a->key_stream == b->key_stream;
}

// Only times can order a thread's branches across streams, and every CPU has an idle thread of its own.
static struct thread_calls *stack_of(struct call_tracker *tracker, const struct who *who, bool has_time) {
    struct thread_calls wanted = {who->stream->input, who->tid, has_time && who->tid > 0 ? NULL : who->stream,
                                  .stream = who->stream};
    if (tracker->stack && is_same_thread(tracker->stack, &wanted))
        return tracker->stack;
    uint64_t key =
        hash_mix((uintptr_t)wanted.input ^ (uintptr_t)wanted.key_stream << 1, (uint32_t)wanted.tid);
    struct thread_calls *stack = map_find(&tracker->stack_by_thread, &key, is_same_thread, &wanted);
    if (stack)
        return stack;
    stack = ARENA_NEW(&tracker->arena, struct thread_calls);
    bool ok = stack && vector_push(&tracker->stacks, stack) && map_put(&tracker->stack_by_thread, key, stack);
    return ok ? memcpy(stack, &wanted, sizeof wanted) : NULL;
}

// Ids order only within a stream, so an activation's range of ids stops where its thread moves.
static void migrate(struct thread_calls *stack, const struct stream *stream) {
    for (size_t i = stack->frames.count; i-- > 0 && !stack->frames.items[i].call.migrated;) {
        stack->frames.items[i].call.migrated = true;
        stack->frames.items[i].call.end_id = stack->last_id;
    }
    stack->stream = stream;
}

bool call_tracker_add(struct call_tracker *tracker, struct flow *flow, size_t first, size_t end,
                      call_vector *ended) {
    tracker->ended = ended;
    for (const struct step *branch = flow->steps + first; branch < flow->steps + end; branch++) {
        const struct link *link = step_link(flow, branch);
        struct thread_calls *stack = tracker->stack = stack_of(tracker, &link->from->who, flow->times.count);
        if (!stack)
            return false;
        if (stack->stream != flow->batch.stream)
            migrate(stack, flow->batch.stream);
        int64_t cycles = 0;
        bool is_exact;
        stack->has_cycles |=
            flow->cycles.count && flow_cycles(flow, branch_start(flow, branch), branch->position, &cycles);
        stack->cycles += cycles;
        stack->instructions += branch_instructions(flow, branch);
        stack->has_time = flow_time(flow, branch->position, &stack->time, &is_exact);
        stack->last_id = tracker->id = batch_id(&flow->batch, branch->position);
        tracker->target = branch_to(flow, branch);
        tracker->target_who = &link->to->who;
        take_branch(tracker, flow, branch);
    }
    return !failed();
}

bool call_tracker_drain(struct call_tracker *tracker, call_vector *ended) {
    if (tracker->drained == tracker->stacks.count)
        return false;
    tracker->stack = tracker->stacks.items[tracker->drained++];
    tracker->ended = ended;
    pop_to(tracker, 0);
    return !failed();
}
