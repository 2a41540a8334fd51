#include "ext/tables/weighed_stacks.h"

#include "decoder/resolve/frame_names.h"
#include "decoder/symbols/lines.h"
#include "ext/query/select.h"
#include "ext/tables/etm_common.h"

// The tree being built, and what all rows have in common.
struct weighing {
    struct call_tree *tree;
    const struct trace *trace;
    const char *unit; // unless each row has its own
    bool by_thread;
    VECTOR(struct scope *) scopes; // scratch
};

// The columns of every source. The thread's name is last, as reading it would split the rows.
enum { AMOUNT, FIRST_OF_PLACE, SECOND_OF_PLACE, COMM };

static struct call_node *child_named(struct call_tree *tree, struct call_node *parent,
                                     struct stack_frame frame) {
    if (!frame.name)
        frame.name = "[unknown]";
    return call_tree_child(tree, parent, frame, strlen(frame.name));
}

static struct call_node *root_for(const struct weighing *weighing, const char *unit,
                                  const struct cell *cells) {
    struct call_tree *tree = weighing->tree;
    struct call_node *node = child_named(tree, &tree->root, (struct stack_frame){.name = unit});
    return weighing->by_thread ? child_named(tree, node, (struct stack_frame){.name = cell_text(cells[COMM])})
                               : node;
}

static bool add_amount(struct call_node *node, const struct cell *cells) {
    if (node)
        node->self[WEIGHT] += (double)(uint64_t)cells[AMOUNT].value;
    return node;
}

static bool add_stack(void *context, const struct cell *cells) {
    const struct weighing *weighing = context;
    const struct call_stack *stack = cell_stack(cells[FIRST_OF_PLACE]);
    if (cells[AMOUNT].value == 0)
        return true;
    struct call_node *root =
        root_for(weighing, weighing->unit ? weighing->unit : cell_text(cells[SECOND_OF_PLACE]), cells);
    if (!stack)
        return add_amount(child_named(weighing->tree, root, (struct stack_frame){0}), cells);
    return add_amount(call_tree_graft(weighing->tree, root, stack), cells);
}

static struct call_node *add_inlined(struct weighing *weighing, struct call_node *node,
                                     struct location location, const char *binary) {
    for (struct scope *scope = location_scope(location); scope && scope->caller; scope = scope->caller)
        if (!vector_push(&weighing->scopes, scope))
            return NULL;
    while (weighing->scopes.count) {
        struct scope *scope = weighing->scopes.items[--weighing->scopes.count];
        struct stack_frame frame = {
            .name = scope_name(location.binary, scope), .binary = binary, .kind = CODE_INLINED};
        node = child_named(weighing->tree, node, frame);
    }
    return node;
}

// SPE has no stacks: only the binary, the function and what was inlined into it are known.
static bool add_instruction(void *context, const struct cell *cells) {
    struct weighing *weighing = context;
    struct place place = trace_place(weighing->trace, cells[FIRST_OF_PLACE], cells[SECOND_OF_PLACE]);
    struct stack_frame function = frame_of_place(place), binary = function;
    binary.name = function.binary ? path_base_name(function.binary) : NULL;
    struct call_node *node = child_named(weighing->tree, root_for(weighing, weighing->unit, cells), binary);
    node = child_named(weighing->tree, node, function);
    return add_amount(add_inlined(weighing, node, place_location(place), function.binary), cells);
}

static bool weigh(struct weighing *weighing, const struct trace_part *part, const struct table *table,
                  const char **columns, row_visitor *visit) {
    struct request request;
    columns[COMM] = weighing->by_thread ? "comm" : NULL;
    return request_part(&request, part, table) && select_each(&request, columns, visit, weighing);
}

static bool weigh_source(struct weighing *weighing, const struct trace_part *part) {
    if (part->source->kind == SOURCE_ETM) {
        weighing->unit = "instructions";
        bool needs_ranges = part->binaries.count || part->filters[FILTER_SINCE].present ||
                            part->filters[FILTER_UNTIL].present;
        return weigh(weighing, part, needs_ranges ? &etm_summary_table : &etm_stack_weight_table,
                     (const char * [COMM + 2]){"instructions", "stack", "stack"}, add_stack);
    }
    if (part->source->kind == SOURCE_SPE) {
        weighing->unit = spe_weight_name(part->trace);
        return weigh(weighing, part, &spe_summary_table,
                     (const char * [COMM + 2]){weighing->unit, "mapping_id", "pc"}, add_instruction);
    }
    return weigh(weighing, part, &sample_summary_table, (const char * [COMM + 2]){"period", "stack", "event"},
                 add_stack);
}

bool weigh_stacks(struct call_tree *tree, const struct trace_part *part, bool by_thread) {
    struct weighing weighing = {.tree = tree, .trace = part->trace, .by_thread = by_thread};
    bool is_good = weigh_source(&weighing, part);
    vector_free(&weighing.scopes);
    return is_good && call_tree_finish(tree);
}
