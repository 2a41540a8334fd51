#include "decoder/stack/call_tree.h"

#include "decoder/base/cancellation.h"

// Where a stack of another set went.
struct graft {
    const struct call_node *parent;
    const struct call_stack *stack;
    struct call_node *node;
};

bool call_tree_start(struct call_tree *tree, unsigned identity, size_t memory_limit) {
    *tree = (struct call_tree){.identity = identity, .stacks = call_stacks_new(memory_limit)};
    return tree->stacks && vector_push(&tree->nodes, &tree->root);
}

void call_tree_free(struct call_tree *tree) {
    call_stacks_free(tree->stacks);
    vector_free(&tree->nodes);
    vector_free(&tree->path);
    map_free(&tree->by_stack);
    map_free(&tree->grafts);
    arena_free(&tree->arena);
}

struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent, struct stack_frame frame,
                                  size_t name_length) {
    if (!parent)
        return NULL;
    if (!(tree->identity & BY_KIND))
        frame.kind = CODE_USER;
    if (!(tree->identity & BY_BINARY))
        frame.binary = NULL;
    const struct call_stack *stack = call_stack_push(tree->stacks, parent->stack, frame, name_length);
    if (!stack)
        return NULL;
    struct call_node *node = map_get(&tree->by_stack, (uintptr_t)stack);
    if (node)
        return node;

    node = ARENA_NEW(&tree->arena, struct call_node);
    if (!node)
        return NULL;
    *node = (struct call_node){.stack = stack, .parent = parent};
    return vector_push(&tree->nodes, node) && map_put(&tree->by_stack, (uintptr_t)stack, node) ? node : NULL;
}

static bool is_same_graft(const void *object, const void *wanted) {
    const struct graft *a = object, *b = wanted;
    return a->parent == b->parent && a->stack == b->stack;
}

// Leaves in `*key` where a new one goes.
static struct graft *find_graft(const struct call_tree *tree, struct graft wanted, uint64_t *key) {
    *key = hash_mix(hash_mix(0, (uintptr_t)wanted.parent), (uintptr_t)wanted.stack);
    return map_find(&tree->grafts, key, is_same_graft, &wanted);
}

static bool remember_graft(struct call_tree *tree, struct graft graft) {
    uint64_t key;
    find_graft(tree, graft, &key);
    struct graft *kept = ARENA_NEW(&tree->arena, struct graft);
    if (!kept)
        return false;
    *kept = graft;
    return map_put(&tree->grafts, key, kept);
}

// Fills `path` with the innermost frames that are new, and returns the node of the rest.
static struct call_node *find_known_callers(struct call_tree *tree, struct call_node *parent,
                                            const struct call_stack *stack) {
    tree->path.count = 0;
    for (; stack; stack = stack->caller) {
        uint64_t key;
        const struct graft *known = find_graft(tree, (struct graft){.parent = parent, .stack = stack}, &key);
        if (known)
            return known->node;
        if (!vector_push(&tree->path, stack))
            return NULL;
    }
    return parent;
}

struct call_node *call_tree_graft(struct call_tree *tree, struct call_node *parent,
                                  const struct call_stack *stack) {
    struct call_node *node = parent ? find_known_callers(tree, parent, stack) : NULL;
    while (node && tree->path.count) {
        const struct call_stack *next = tree->path.items[--tree->path.count];
        struct stack_frame frame = {.name = next->name, .binary = next->binary, .kind = next->kind};
        node = call_tree_child(tree, node, frame, next->name_length);
        if (node && !remember_graft(tree, (struct graft){.parent = parent, .stack = next, .node = node}))
            return NULL;
    }
    return node;
}

// A node was added after its parent.
static void add_up(struct call_tree *tree) {
    for (size_t i = tree->nodes.count; i-- > 0;) {
        struct call_node *node = tree->nodes.items[i];
        node->size++;
        for (size_t weight = 0; weight < WEIGHT_COUNT; weight++)
            node->inclusive[weight] += node->self[weight];
        if (!node->parent)
            continue;
        node->parent->size += node->size;
        for (size_t weight = 0; weight < WEIGHT_COUNT; weight++)
            node->parent->inclusive[weight] += node->inclusive[weight];
    }
}

static int compare_frames(const struct call_stack *a, const struct call_stack *b) {
    int order = strcmp(a->name, b->name);
    if (order == 0)
        order = strcmp(a->binary ? a->binary : "", b->binary ? b->binary : "");
    return order ? order : COMPARE(a->kind, b->kind);
}

// Parents come before their children, and siblings together.
static int compare_nodes(const void *left, const void *right) {
    const struct call_node *a = *(struct call_node *const *)left, *b = *(struct call_node *const *)right;
    if (call_node_depth(a) != call_node_depth(b))
        return COMPARE(call_node_depth(a), call_node_depth(b));
    if (a->parent != b->parent)
        return COMPARE((uintptr_t)a->parent, (uintptr_t)b->parent);
    return a == b ? 0 : compare_frames(a->stack, b->stack);
}

static void number_depth_first(struct call_tree *tree) {
    vector_sort(&tree->nodes, compare_nodes);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        struct call_node *node = tree->nodes.items[i];
        const struct call_node *before = tree->nodes.items[i - 1];
        node->number =
            before->parent == node->parent ? before->number + before->size : node->parent->number + 1;
    }
}

bool call_tree_finish(struct call_tree *tree) {
    add_up(tree);
    number_depth_first(tree);
    struct call_node **nodes = tree->nodes.items;
    for (size_t i = 0; i < tree->nodes.count; i++)
        while (nodes[i]->number != i) {
            struct call_node *misplaced = nodes[i];
            nodes[i] = nodes[misplaced->number];
            nodes[misplaced->number] = misplaced;
        }
    return keep_going();
}
