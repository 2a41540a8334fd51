#include "ext/query/list_source.h"
#include "ext/tables/common.h"
#include "ext/tables/weighed_stacks.h"

// A node, with text that lives as long as the trace.
struct tree_row {
    const struct call_stack *stack;
    const char *unit;
    int64_t id, parent_id, self, inclusive;
    bool is_recursive, is_repeated_call;
};

static const char *const kind_names[] = {
    [CODE_USER] = "user",       [CODE_KERNEL] = "kernel",           [CODE_JIT] = "jit",
    [CODE_INLINED] = "inlined", [CODE_INTERPRETED] = "interpreted", [CODE_RUNTIME] = "runtime"};

#define ROW const struct tree_row *row = LIST_ROW(struct tree_row)
// clang-format off
#define COLUMNS(X) \
    X(id, INTEGER, JOINED_ON, integer(row->id), "rises depth first, so a stack's callees follow it") \
    X(parent_id, INTEGER, JOINED_ON, WHEN(row->stack->caller, integer(row->parent_id)), "the caller's id") \
    X(depth, INTEGER, 0, integer(row->stack->depth), "0 for the outermost frame") \
    X(symbol, TEXT, JOINED_ON, text(row->stack->name), "the innermost frame's function, or else its binary in brackets") \
    X(binary, TEXT, 0, text(row->stack->binary), "that frame's binary") \
    X(kind, TEXT, 0, text(kind_names[row->stack->kind]), "user, kernel, jit, inlined or interpreted") \
    X(caller, TEXT, 0, WHEN(row->stack->caller, text(row->stack->caller->name)), "the function of the frame before") \
    X(caller_binary, TEXT, 0, WHEN(row->stack->caller, text(row->stack->caller->binary)), "that frame's binary") \
    X(self, INTEGER, 0, integer(row->self), "the weight of exactly this stack") \
    X(inclusive, INTEGER, 0, integer(row->inclusive), "the weight of all stacks that start with it") \
    X(unit, TEXT, 0, text(row->unit), "what the weights count, as in hot_function") \
    X(recursive, INTEGER, 0, flag(row->is_recursive), "1 if the function is further out on the stack too") \
    X(repeated_call, INTEGER, 0, flag(row->is_repeated_call), "1 if that caller called it further out too") \
    X(stack, STACK, 0, stack_cell(row->stack), "all the frames, outermost first")
// clang-format on

COLUMNS(DEFINE_READER)
static const struct column columns[] = {
    PART_PARAMETERS, PARAMETER_COLUMN(only_event, TEXT, "count only samples of this event"),
    PARAMETER_COLUMN(source, TEXT,
                     "etm, spe or samples; if left out, the first of these that the trace holds"),
    COLUMNS(DESCRIBE_COLUMN)};

// Turns a tree's nodes into rows, depth first.
struct lister {
    struct list_batch *list;
    const struct call_tree *tree;
    const char *unit;
    VECTOR(struct tree_row) callers;
    struct map open_until; // by function or call: where the nodes under its outermost one end
};

static bool is_within_same(struct lister *lister, const struct call_stack *identity,
                           const struct call_node *node) {
    if (node->number < map_number(&lister->open_until, (uintptr_t)identity))
        return true;
    map_put_number(&lister->open_until, (uintptr_t)identity, node->number + node->size);
    return false;
}

static const struct call_stack *copy_to_trace(const struct lister *lister, const struct call_stack *caller,
                                              const struct call_stack *stack) {
    struct stack_frame frame = {.name = stack->name, .binary = stack->binary, .kind = stack->kind};
    return call_stack_push(lister->list->request->trace->stacks, caller, frame, stack->name_length);
}

static int64_t whole(double weight) {
    return weight < 0x1p63 ? (int64_t)weight : INT64_MAX;
}

static bool list_node(struct lister *lister, const struct call_node *node) {
    size_t caller_count = call_node_depth(node) - 2; // the root and the unit are no frames
    lister->callers.count = MIN(lister->callers.count, caller_count);
    struct tree_row caller =
        lister->callers.count ? lister->callers.items[lister->callers.count - 1] : (struct tree_row){0};
    const struct call_stack *calling = call_tree_function(lister->tree, NULL, node->parent);
    struct tree_row row = {
        .stack = copy_to_trace(lister, caller.stack, node->stack),
        .unit = lister->unit,
        .id = (int64_t)lister->list->batch.count + 1,
        .parent_id = caller.id,
        .self = whole(node->self[WEIGHT]),
        .inclusive = whole(node->inclusive[WEIGHT]),
        .is_recursive = is_within_same(lister, call_tree_function(lister->tree, NULL, node), node),
        .is_repeated_call = is_within_same(lister, call_tree_function(lister->tree, calling, node), node),
    };
    return !failed() && vector_push(&lister->callers, row) && list_add(lister->list, row);
}

static bool list_unit(struct lister *lister, const struct call_node *node) {
    const struct call_stack *unit = copy_to_trace(lister, NULL, node->stack);
    lister->unit = unit ? unit->name : NULL;
    return unit;
}

static bool list_tree(struct list_batch *list, const struct call_tree *tree) {
    struct lister lister = {.list = list, .tree = tree};
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = tree->nodes.items[i];
        if (!(call_node_depth(node) == 1 ? list_unit : list_node)(&lister, node))
            break;
    }
    vector_free(&lister.callers);
    map_free(&lister.open_until);
    return !failed();
}

static bool fill(struct list_batch *list) {
    if (list->step > 0)
        return false;
    struct trace_part part;
    struct call_tree tree = {0};
    bool is_good = trace_part_from_parameters(&part, list->request) &&
                   call_tree_start(&tree, BY_KIND | BY_BINARY, part.trace->options.memory) &&
                   weigh_stacks(&tree, &part, false) && list_tree(list, &tree);
    call_tree_free(&tree);
    trace_part_free(&part);
    return is_good;
}

static struct row_source *open(const struct request *request) {
    return list_source(request, fill);
}

const struct table call_tree_table = {
    .name = "call_tree",
    .description = "one row per distinct call stack, with its own weight and that of its callees",
    TABLE_COLUMNS(columns),
    .size = TABLE_LARGE,
    .open = open,
};
