#include "decoder/etm/stack_index.h"

#include "decoder/etm/layout.h"

// A thread's state before one turn.
struct saved_state {
    uint64_t key; // the piece's slot, then the turn
    struct stack_state state;
};

// One for all inputs of a trace.
struct stack_index {
    size_t references, bytes;
    VECTOR(struct saved_state) states; // by key, once it is finished
    struct arena activations;
};

struct stack_index *stack_index_new(void) {
    struct stack_index *index = NEW(struct stack_index);
    if (index)
        index->references = 1;
    return index;
}

void stack_index_release(struct stack_index *index) {
    if (!index || --index->references > 0)
        return;
    vector_free(&index->states);
    arena_free(&index->activations);
    free(index);
}

bool stack_index_add(struct stack_index *index, const struct batch *batch, uint32_t turn,
                     struct stack_state state) {
    for (struct activation *open = state.top; open && !open->is_shared; open = open->below) {
        open->is_shared = true;
        index->bytes += sizeof *open;
    }
    index->bytes += sizeof(struct saved_state);
    if (index->bytes > batch->stream->input->options->memory / 4)
        return fail("stack: the trace has too many thread switches for the memory option; raise it");
    return vector_push(&index->states,
                       (struct saved_state){.key = (uint64_t)batch_id(batch, turn), .state = state});
}

static int compare_keys(const void *left, const void *right) {
    const struct saved_state *a = left, *b = right;
    return COMPARE(a->key, b->key);
}

void stack_index_finish(struct stack_index *index, struct arena *activations, struct input *const *inputs,
                        size_t count) {
    vector_sort(&index->states, compare_keys);
    index->activations = *activations;
    *activations = (struct arena){0};
    for (size_t i = 0; i < count; i++) {
        if (etm_has_stack_index(inputs[i]))
            continue;
        etm_layout_of(inputs[i])->stack_index = index;
        index->references++;
    }
}

bool etm_has_stack_index(const struct input *input) {
    return !etm_layout_of(input) || etm_layout_of(input)->stack_index;
}

static inline const struct call_stack *stack_of(const struct thread_calls *thread) {
    return thread->state.top ? thread->state.top->stack : NULL;
}

// Gives the stack to the next rows that start at or before `position`.
static inline void fill_up_to(struct flow *flow, uint32_t position, const struct call_stack *stack) {
    size_t row = flow->stacks.count;
    for (; row < flow->step_count && flow->steps[row].position <= position; row++)
        flow->stacks.items[row] = stack;
    flow->stacks.count = row;
}

// A thread can run some ranges after its last branch.
static void fill_rest_of_turn(struct flow *flow, const struct call_event *next,
                              const struct call_stack *stack) {
    int32_t next_tid = event_who(flow, next)->tid;
    while (flow->stacks.count < flow->step_count) {
        const struct step *step = &flow->steps[flow->stacks.count];
        if (step->position >= next->branch.position || step_link(flow, step)->from->who.tid == next_tid)
            return;
        flow->stacks.items[flow->stacks.count++] = stack;
    }
}

static void replay(struct flow *flow, const struct stack_index *index, struct activations *activations) {
    const struct saved_state *states = index->states.items;
    uint64_t first_key = (uint64_t)batch_id(&flow->batch, 0);
    size_t next = PARTITION_POINT(i, 0, index->states.count, states[i].key < first_key);
    struct thread_calls thread = {0};
    FOR_EACH (event, &flow->events) {
        if (event->turn && next < index->states.count && states[next].key == first_key + event->turn) {
            fill_rest_of_turn(flow, event, stack_of(&thread));
            thread.state = states[next++].state;
        }
        fill_up_to(flow, event->branch.position, stack_of(&thread));
        activations_apply(activations, &thread, flow, event);
    }
    fill_up_to(flow, UINT32_MAX, stack_of(&thread));
}

bool flow_find_stacks(struct flow *flow) {
    struct input *input = flow->batch.stream->input;
    const struct stack_index *index = etm_layout_of(input)->stack_index;
    if (!index)
        return fail("stack: the stacks of this trace have not been prepared");
    struct activations *activations = NEW(struct activations);
    if (activations && vector_borrow(input->recycler, &flow->stacks, flow->step_count + 1)) {
        activations->stacks = input->stacks;
        replay(flow, index, activations);
        arena_free(&activations->arena);
    }
    free(activations);
    return !failed();
}
