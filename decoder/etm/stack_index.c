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
    pthread_mutex_t lock;
    VECTOR(struct activations *) idle; // workers take turns with them, for the stacks that they know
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
    FOR_EACH (idle, &index->idle)
        free(*idle);
    vector_free(&index->idle);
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

// The saved states that a piece has still to come to.
struct state_cursor {
    const struct saved_state *next, *end;
    uint64_t first_key;
};

static struct state_cursor states_of(const struct flow *flow, const struct stack_index *index) {
    const struct saved_state *states = index->states.items;
    struct state_cursor cursor = {.first_key = (uint64_t)batch_id(&flow->batch, 0)};
    if (states) {
        cursor.next = states + PARTITION_POINT(i, 0, index->states.count, states[i].key < cursor.first_key);
        cursor.end = states + index->states.count;
    }
    return cursor;
}

// NULL if the event goes on from the one before.
static inline const struct stack_state *state_before(struct state_cursor *cursor,
                                                     const struct call_event *event) {
    if (!event->turn || cursor->next == cursor->end || cursor->next->key != cursor->first_key + event->turn)
        return NULL;
    return &cursor->next++->state;
}

static void give_rows_their_stacks(struct flow *flow, struct state_cursor states,
                                   struct activations *activations) {
    if (!vector_borrow(flow->batch.stream->input->recycler, &flow->stacks, flow->step_count + 1))
        return;
    struct thread_calls thread = {0};
    FOR_EACH (event, &flow->events) {
        const struct stack_state *saved = state_before(&states, event);
        if (saved) {
            fill_rest_of_turn(flow, event, stack_of(&thread));
            thread.state = *saved;
        }
        fill_up_to(flow, event->branch.position, stack_of(&thread));
        activations_apply(activations, &thread, flow, event);
    }
    fill_up_to(flow, UINT32_MAX, stack_of(&thread));
}

// Within a turn, one event for each stack stays and takes the instructions of the others. Sharing a slot of
// the table only makes a stack appear twice.
static void merge_events_by_stack(struct flow *flow, struct state_cursor states,
                                  struct activations *activations) {
    enum { TABLE_BITS = 12 };
    if (!vector_borrow(flow->batch.stream->input->recycler, &flow->stacks, flow->events.count + 1))
        return;
    uint32_t table[1 << TABLE_BITS] = {0};
    struct thread_calls thread = {0};
    size_t kept = 0, turn_start = 0;
    for (size_t i = 0; i < flow->events.count; i++) {
        struct call_event event = flow->events.items[i];
        const struct stack_state *saved = state_before(&states, &event);
        if (saved)
            thread.state = *saved;
        if (event.turn)
            turn_start = kept;
        const struct call_stack *stack = stack_of(&thread);
        uint32_t *slot = &table[(uintptr_t)stack * 0x9e3779b97f4a7c15 >> (64 - TABLE_BITS)];
        if (*slot >= turn_start && *slot < kept && flow->stacks.items[*slot] == stack &&
            event_who(flow, &flow->events.items[*slot])->comm == event_who(flow, &event)->comm) {
            flow->events.items[*slot].instructions += event.instructions;
        } else {
            *slot = (uint32_t)kept;
            flow->stacks.items[kept] = stack;
            flow->events.items[kept++] = event;
        }
        activations_apply(activations, &thread, flow, &event);
    }
    flow->events.count = kept;
    flow->stacks.count = kept;
}

static struct activations *borrow_activations(struct stack_index *index) {
    pthread_mutex_lock(&index->lock);
    struct activations *idle = index->idle.count ? index->idle.items[--index->idle.count] : NULL;
    pthread_mutex_unlock(&index->lock);
    return idle ? idle : NEW(struct activations);
}

static void return_activations(struct stack_index *index, struct activations *activations) {
    activations_reset(activations);
    pthread_mutex_lock(&index->lock);
    if (!vector_push(&index->idle, activations))
        free(activations);
    pthread_mutex_unlock(&index->lock);
}

bool flow_find_stacks(struct flow *flow, bool events_are_rows) {
    struct input *input = flow->batch.stream->input;
    struct stack_index *index = etm_layout_of(input)->stack_index;
    if (!index)
        return fail("stack: the stacks of this trace have not been prepared");
    struct activations *activations = borrow_activations(index);
    if (!activations)
        return false;
    activations->stacks = input->stacks;
    if (events_are_rows)
        merge_events_by_stack(flow, states_of(flow, index), activations);
    else
        give_rows_their_stacks(flow, states_of(flow, index), activations);
    return_activations(index, activations);
    return !failed();
}
