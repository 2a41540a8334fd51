// One thread's open function activations, and how an event changes them.
#pragma once

#include "decoder/etm/call_events.h"

// A function activation as a row. While it is open, its counts are the thread's at its entry.
struct call {
    int64_t id, end_id, parent_id; // parent_id is -1 at the root
    struct who who;
    struct place place;
    const struct call_stack *stack;
    int64_t start_ns, end_ns, instructions, self_instructions, cycles;
    uint32_t depth;
    bool has_time, has_cycles, is_complete, migrated;
};

typedef VECTOR(struct call) call_vector;

enum entry { ENTRY_UNSEEN, ENTRY_CALL, ENTRY_EXCEPTION, ENTRY_SIGNAL, ENTRY_TRAMPOLINE };

// An open activation.
struct activation {
    struct activation *below;
    const struct call_stack *stack;
    uint64_t return_address; // 0 if it is not known
    uint64_t function_start, function_size;
    uint32_t height; // how many lie below it
    enum entry entry : 8;
    // The kernel went on in it after a pause in the trace. Those below it may have returned meanwhile, so it
    // is shown under the exception that entered the kernel until a return leads back to one of them.
    bool is_detached;
    bool is_shared;     // a saved state refers to it, so it is neither changed nor reused
    struct call call[]; // one, if the tracker makes rows
};

// All that the later stacks of a thread depend on.
struct stack_state {
    struct activation *top;
    uint64_t next_pc; // where the thread should go on; 0 if unknown
    bool left_by_exception;
};

// What a thread has done so far.
struct thread_totals {
    int64_t instructions, cycles, last_id, time;
    bool has_time, has_cycles;
};

// A stack that was made before. A large program has too many for call_stack_push_cached, which must read each
// stack that it finds.
struct known_push {
    const struct call_stack *caller, *stack;
    const char *name, *binary;
};

enum { PUSH_CACHE_BITS = 15 };

// What the threads of one pass over the events share. It starts zeroed, but for the first two.
struct activations {
    struct call_stacks *stacks; // NULL if stacks are not wanted
    call_vector *ended;         // NULL if rows are not wanted
    struct arena arena;
    struct activation *spare;
    struct call_stack_cache inlined;
    struct known_push pushes[1 << PUSH_CACHE_BITS];
};

// A thread as the activations see it.
struct thread_calls {
    struct stack_state state;
    struct thread_totals totals; // needed only for rows
};

// Keeps only what it knows of stacks.
void activations_reset(struct activations *activations);
// After a failure these do nothing harmful; the caller checks failed().
void activations_apply(struct activations *activations, struct thread_calls *thread, const struct flow *flow,
                       const struct call_event *event);
void activations_end_all(struct activations *activations, struct thread_calls *thread);
