// Only the return address says which activation a return ends, and only symbols tell a tail call from a jump.
// Whatever fits neither breaks the stack off, and its activations end incomplete.
#include "decoder/etm/activations.h"

#include "decoder/resolve/frame_names.h"

enum { MAX_CALL_DEPTH = 1 << 16, MAX_UNWIND_SEARCH = 4096 };

// An event while it is applied.
struct change_in_hand {
    struct activations *activations;
    struct thread_calls *thread;
    const struct flow *flow;
    const struct call_event *event;
    struct place target;
};

// How an activation begins.
struct beginning {
    enum entry entry;
    uint64_t return_address;
    bool is_detached;
    const struct call_stack *callers; // NULL for the calling activation's own stack
};

static void end_row(struct activations *activations, const struct thread_totals *totals,
                    struct activation *ending, bool saw_exit) {
    if (!vector_push(activations->ended, *ending->call))
        return;
    struct call *call = vector_last(activations->ended);
    if (!call->migrated)
        call->end_id = totals->last_id;
    call->end_ns = totals->time;
    call->instructions = totals->instructions - call->instructions;
    call->self_instructions += call->instructions;
    call->cycles = totals->cycles - call->cycles;
    call->has_cycles = totals->has_cycles;
    call->is_complete &= saw_exit;
    if (ending->below)
        ending->below->call->self_instructions -= call->instructions;
}

static inline void pop(struct activations *activations, struct thread_calls *thread, bool saw_exit) {
    struct activation *ending = thread->state.top;
    if (!ending)
        return;
    thread->state.top = ending->below;
    if (activations->ended)
        end_row(activations, &thread->totals, ending, saw_exit);
    if (ending->is_shared)
        return;
    ending->below = activations->spare;
    activations->spare = ending;
}

// Ends all above `survivor`, which may be NULL, as incomplete.
static void pop_to(const struct change_in_hand *change, const struct activation *survivor) {
    while (change->thread->state.top && change->thread->state.top != survivor)
        pop(change->activations, change->thread, false);
}

void activations_end_all(struct activations *activations, struct thread_calls *thread) {
    while (thread->state.top)
        pop(activations, thread, false);
}

// After a signal a system call may be made again, and a T32 call or system call may be two bytes long.
static inline bool returns_to(const struct activation *activation, uint64_t pc) {
    uint64_t short_by = activation->return_address - pc;
    return short_by == 0 || short_by == 2 || (short_by == 4 && activation->entry == ENTRY_TRAMPOLINE);
}

static bool runs_in(const struct activation *activation, uint64_t pc) {
    return pc - activation->function_start < activation->function_size;
}

static bool is_exception(const struct activation *activation, uint64_t pc) {
    (void)pc;
    return activation->entry == ENTRY_EXCEPTION;
}

enum reach { WITHIN_HANDLER, ANYWHERE };

static struct activation *innermost(struct activation *from,
                                    bool (*matches)(const struct activation *, uint64_t), uint64_t pc,
                                    enum reach reach) {
    for (size_t tried = 0; from && tried < MAX_UNWIND_SEARCH; tried++, from = from->below) {
        if (matches(from, pc))
            return from;
        if (reach == WITHIN_HANDLER && from->entry == ENTRY_EXCEPTION)
            break;
    }
    return NULL;
}

static struct activation *innermost_exception(struct activation *from) {
    return innermost(from, is_exception, 0, ANYWHERE);
}

static void start_row(const struct change_in_hand *change, struct activation *activation,
                      const struct activation *caller) {
    const struct thread_totals *totals = &change->thread->totals;
    *activation->call = (struct call){.id = totals->last_id,
                                      .parent_id = caller ? caller->call->id : -1,
                                      .who = step_link(change->flow, &change->event->branch)->to->who,
                                      .place = change->target,
                                      .stack = activation->stack,
                                      .start_ns = totals->time,
                                      .instructions = totals->instructions,
                                      .cycles = totals->cycles,
                                      .depth = caller ? caller->call->depth + 1 : 0,
                                      .has_time = totals->has_time,
                                      .is_complete = activation->entry != ENTRY_UNSEEN};
}

static struct activation *new_activation(struct activations *activations) {
    struct activation *spare = activations->spare;
    if (!spare)
        return arena_allocate(&activations->arena,
                              sizeof(struct activation) + (activations->ended ? sizeof(struct call) : 0));
    activations->spare = spare->below;
    return spare;
}

void activations_reset(struct activations *activations) {
    arena_free(&activations->arena);
    activations->arena = (struct arena){0};
    activations->spare = NULL;
}

// Few returns need their target's function, so events come without it. It is then made in `room`.
static const struct function *target_function(const struct change_in_hand *change, struct function *room) {
    if (change->event->function)
        return change->event->function;
    *room = function_at(change->target);
    return room;
}

static const struct call_stack *push_frame(struct activations *activations, const struct call_stack *caller,
                                           const struct stack_frame *frame) {
    uint64_t hash = ((uintptr_t)caller * 31 + (uintptr_t)frame->name) * 0x9e3779b97f4a7c15;
    struct known_push *known = &activations->pushes[hash >> (64 - PUSH_CACHE_BITS)];
    if (known->caller != caller || known->name != frame->name || known->binary != frame->binary ||
        !known->stack)
        *known = (struct known_push){
            .caller = caller,
            .stack = call_stack_push(activations->stacks, caller, *frame, strlen(frame->name)),
            .name = frame->name,
            .binary = frame->binary};
    return known->stack;
}

static void push(const struct change_in_hand *change, struct beginning beginning) {
    struct activations *activations = change->activations;
    struct stack_state *state = &change->thread->state;
    if (state->top && state->top->height + 1 == MAX_CALL_DEPTH) {
        pop_to(change, NULL);
        beginning.callers = NULL;
    }
    struct activation *activation = new_activation(activations);
    if (!activation)
        return;
    struct function room;
    const struct function *function = target_function(change, &room);
    const struct activation *caller = beginning.is_detached ? innermost_exception(state->top) : state->top;
    *activation = (struct activation){.below = state->top,
                                      .return_address = beginning.return_address,
                                      .function_start = function->start,
                                      .function_size = function->size,
                                      .height = state->top ? state->top->height + 1 : 0,
                                      .entry = beginning.entry,
                                      .is_detached = beginning.is_detached};
    if (!beginning.callers && caller)
        beginning.callers = caller->stack;
    if (activations->stacks)
        activation->stack = push_frame(activations, beginning.callers, &function->frame);
    if (activations->ended)
        start_row(change, activation, caller);
    state->top = activation;
}

// The target takes the place of the top activation.
static void replace_top(const struct change_in_hand *change, enum entry entry) {
    const struct activation *top = change->thread->state.top;
    struct beginning beginning = {.entry = entry,
                                  .return_address = top->return_address,
                                  .is_detached = top->is_detached,
                                  .callers = top->stack ? top->stack->caller : NULL};
    pop(change->activations, change->thread, true);
    push(change, beginning);
}

static void start_afresh(const struct change_in_hand *change) {
    pop_to(change, NULL);
    if (change->target.known)
        push(change, (struct beginning){.entry = ENTRY_UNSEEN});
}

// longjmp and C++ unwinding land in the middle of a function that is still on the stack.
static bool unwind(const struct change_in_hand *change) {
    struct activation *top = change->thread->state.top;
    if (top->entry == ENTRY_EXCEPTION)
        return false;
    const struct activation *survivor = innermost(top->below, runs_in, change->target.pc, WITHIN_HANDLER);
    if (survivor)
        pop_to(change, survivor);
    return survivor != NULL;
}

// What an exception interrupted outlasts whatever its handler does.
static void return_to_unseen_caller(const struct change_in_hand *change) {
    struct activation *top = change->thread->state.top;
    if (top->entry == ENTRY_EXCEPTION || top->is_detached) {
        replace_top(change, top->is_detached ? ENTRY_UNSEEN : ENTRY_EXCEPTION);
        return;
    }
    const struct activation *exception = innermost_exception(top);
    pop(change->activations, change->thread, top->return_address == 0);
    pop_to(change, exception);
    push(change, (struct beginning){.entry = ENTRY_UNSEEN, .is_detached = exception != NULL});
}

static void take_return(const struct change_in_hand *change) {
    struct activation *top = change->thread->state.top;
    if (top->entry == ENTRY_SIGNAL) {
        replace_top(change, ENTRY_TRAMPOLINE);
        return;
    }
    const struct activation *ending = returns_to(top, change->target.pc)
                                          ? top
                                          : innermost(top, returns_to, change->target.pc, WITHIN_HANDLER);
    if (ending) {
        pop_to(change, ending);
        pop(change->activations, change->thread, ending == top);
        if (!change->thread->state.top)
            start_afresh(change);
        return;
    }
    bool has_known_callers = top->return_address != 0 || top->is_detached;
    if (!has_known_callers || !unwind(change))
        return_to_unseen_caller(change);
}

static void take_jump(const struct change_in_hand *change) {
    const struct activation *top = change->thread->state.top;
    if (runs_in(top, change->target.pc))
        return;
    struct function room;
    const struct function *function = target_function(change, &room);
    if (function->size == 0)
        return;
    if (function->start == change->target.pc && !function->is_cold_part) // a tail call
        replace_top(change, top->entry == ENTRY_UNSEEN ? ENTRY_CALL : top->entry);
    else if (function->start != change->target.pc && change->event->branch.link_and_flags & STEP_INDIRECT)
        unwind(change);
}

static bool goes_to_kernel(const struct change_in_hand *change) {
    const struct who *who = &step_link(change->flow, &change->event->branch)->to->who;
    return who->el > 0 && who->stream->input->recording->has_processes;
}

static bool goes_to_signal_handler(const struct change_in_hand *change) {
    struct function room;
    const struct function *function = target_function(change, &room);
    return function->size && function->start == change->target.pc && !function->starts_program;
}

// The thread comes back from the kernel, or from code that could not be followed.
static void resume(const struct change_in_hand *change, uint64_t expected, bool may_be_signal) {
    struct activation *top = change->thread->state.top;
    uint64_t pc = change->target.pc;
    if (top && expected - pc <= 4)
        return;
    const struct activation *ending = innermost(top, returns_to, pc, ANYWHERE);
    if (ending && ending == top && top->entry == ENTRY_TRAMPOLINE)
        pop(change->activations, change->thread, true);
    else if (ending && ending->below)
        pop_to(change, ending->below);
    else if (top && goes_to_kernel(change))
        push(change, (struct beginning){.entry = ENTRY_UNSEEN, .is_detached = true});
    else if (top && may_be_signal && goes_to_signal_handler(change))
        push(change, (struct beginning){.entry = ENTRY_SIGNAL, .return_address = expected});
    else
        start_afresh(change);
}

static void take_exception_return(const struct change_in_hand *change) {
    const struct activation *exception = innermost_exception(change->thread->state.top);
    uint64_t expected = exception ? exception->return_address : 0;
    pop_to(change, exception);
    if (exception)
        pop(change->activations, change->thread, true);
    change->thread->state.next_pc = expected;
    if (change->target.known)
        resume(change, expected, true);
}

static void take_exception(struct change_in_hand *change, struct place from) {
    const struct step *branch = &change->event->branch;
    struct stack_state *state = &change->thread->state;
    bool is_call = exception_is_call(change->flow->unit, step_link(change->flow, branch)->detail);
    if (from.known)
        state->next_pc = from.pc + (is_call ? 4 : 0);
    if (branch->link_and_flags & EXCEPTION_NOT_FOLLOWED)
        change->target.known = false;
    if (change->target.known)
        push(change, (struct beginning){.entry = ENTRY_EXCEPTION, .return_address = state->next_pc});
    else
        state->left_by_exception = true;
}

static bool loses_trace(const struct change_in_hand *change) {
    enum note_kind reason = step_link(change->flow, &change->event->branch)->detail;
    bool lacks_code = reason == NOTE_no_code || reason == NOTE_no_mapping || reason == NOTE_ambiguous_code;
    return !gap_is_pause(reason) && !lacks_code;
}

static void take_gap(struct change_in_hand *change, struct place from) {
    struct stack_state *state = &change->thread->state;
    if (change->event->kind == EVENT_LEAVE) {
        change->target.known = false;
        state->next_pc = from.known ? from.pc : state->next_pc;
    }
    if (loses_trace(change))
        start_afresh(change);
    else if (change->target.known)
        resume(change, state->next_pc, state->left_by_exception);
}

// The top activation's stack with the functions that were inlined where it makes a call; NULL if not wanted.
static inline const struct call_stack *inlined_callers(const struct change_in_hand *change,
                                                       struct place call) {
    const struct input *input = change->flow->batch.stream->input;
    const struct activation *top = change->thread->state.top;
    if (!input->options->search.shows_inlined || !top || !top->stack || !runs_in(top, call.pc))
        return NULL;
    return stack_push_place(input, &change->activations->inlined, top->stack->caller, call);
}

static void take_branch(const struct change_in_hand *change, struct place from) {
    struct stack_state *state = &change->thread->state;
    if (!change->target.known)
        state->next_pc = 0;
    else if (change->event->kind == EVENT_CALL)
        push(change, (struct beginning){.entry = ENTRY_CALL,
                                        .return_address = from.pc + 4,
                                        .callers = inlined_callers(change, from)});
    else if (!state->top)
        start_afresh(change);
    else if (change->event->kind == EVENT_RETURN)
        take_return(change);
    else
        take_jump(change);
}

void activations_apply(struct activations *activations, struct thread_calls *thread, const struct flow *flow,
                       const struct call_event *event) {
    struct change_in_hand change = {.activations = activations,
                                    .thread = thread,
                                    .flow = flow,
                                    .event = event,
                                    .target = branch_to(flow, &event->branch)};
    struct place from = branch_from(flow, &event->branch);
    if (event->kind <= EVENT_JUMP)
        take_branch(&change, from);
    else if (event->kind == EVENT_EXCEPTION)
        take_exception(&change, from);
    else if (event->kind == EVENT_EXCEPTION_RETURN)
        take_exception_return(&change);
    else
        take_gap(&change, from);
    if (change.target.known) {
        thread->state.next_pc = change.target.pc;
        thread->state.left_by_exception = false;
    }
}
