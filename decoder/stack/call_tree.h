// Weights on call stacks, merged into a tree. One thread builds it.
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/map.h"
#include "decoder/stack/call_stack.h"

// The second weight is what the first is compared with.
enum { WEIGHT, BASELINE, WEIGHT_COUNT };

// One distinct stack.
struct call_node {
    const struct call_stack *stack; // NULL for the root
    struct call_node *parent;
    double self[WEIGHT_COUNT];
    // call_tree_finish sets the rest.
    double inclusive[WEIGHT_COUNT];
    size_t number; // its place in `nodes`
    size_t size;   // itself and all under it, which follow it there
};

// What tells two frames apart, besides their names.
enum frame_identity { BY_NAME = 0, BY_KIND = 1, BY_BINARY = 2 };

// The nodes, and how to find the one for a stack.
struct call_tree {
    unsigned identity;
    struct call_node root;
    VECTOR(struct call_node *) nodes; // the root first; once finished, depth first and by name
    struct call_stacks *stacks;
    struct map by_stack, grafts;
    VECTOR(const struct call_stack *) path; // scratch
    struct arena arena;
};

// Free the tree even after a failure. It must not move.
bool call_tree_start(struct call_tree *tree, unsigned identity, size_t memory_limit);
void call_tree_free(struct call_tree *tree);

// These find or add a node. They give NULL on failure, and when `parent` is NULL.
struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent, struct stack_frame frame,
                                  size_t name_length);
// For a stack of another set, which must outlive the building. Takes constant time for one that it has seen.
struct call_node *call_tree_graft(struct call_tree *tree, struct call_node *parent,
                                  const struct call_stack *stack);

bool call_tree_finish(struct call_tree *tree);

// The root's is 0.
static inline size_t call_node_depth(const struct call_node *node) {
    return node->stack ? node->stack->depth + 1 : 0;
}

// The same object for all nodes of one function or, with a `caller` from this function, of one call. NULL on
// failure.
static inline const struct call_stack *call_tree_function(const struct call_tree *tree,
                                                          const struct call_stack *caller,
                                                          const struct call_node *node) {
    struct stack_frame frame = {.name = node->stack->name, .binary = node->stack->binary};
    return call_stack_push(tree->stacks, caller, frame, node->stack->name_length);
}
