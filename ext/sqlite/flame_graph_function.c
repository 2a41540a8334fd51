// armtrace_flamegraph(stack, weight [, title [, baseline]]): an aggregate that draws stacks.
#include "decoder/base/printable.h"
#include "ext/page/flame_graph.h"
#include "ext/sqlite/registry.h"

#include <math.h>

enum { STACK_ARGUMENT, WEIGHT_ARGUMENT, TITLE_ARGUMENT, BASELINE_ARGUMENT, MOST_ARGUMENTS };

// One graph being added up. SQLite zeroes it.
struct drawing {
    bool is_started;
    struct call_tree tree;
    struct flame_graph_style style;
    VECTOR(struct trace *) traces; // whose stacks the tree remembers
};

static bool keep_trace(struct drawing *drawing, struct trace *trace) {
    FOR_EACH (kept, &drawing->traces)
        if (*kept == trace)
            return true;
    return vector_push(&drawing->traces, trace) && trace_retain(trace);
}

// Other tools mark the kind of a frame by such a suffix.
static struct call_node *add_frame(struct call_tree *tree, struct call_node *parent, const char *name,
                                   size_t length) {
    static const char suffixes[][5] = {[CODE_KERNEL] = "_[k]", [CODE_JIT] = "_[j]", [CODE_INLINED] = "_[i]"};
    const size_t suffix_length = sizeof *suffixes - 1;
    for (enum code_kind kind = CODE_KERNEL; kind <= CODE_INLINED && length > suffix_length; kind++)
        if (memcmp(name + length - suffix_length, suffixes[kind], suffix_length) == 0)
            return call_tree_child(tree, parent, (struct stack_frame){.name = name, .kind = kind},
                                   length - suffix_length);
    return call_tree_child(tree, parent, (struct stack_frame){.name = name}, length);
}

static struct call_node *add_text(struct call_tree *tree, const char *text) {
    struct call_node *node = &tree->root;
    for (const char *name = text; name && node;) {
        size_t length = strcspn(name, ";");
        node = add_frame(tree, node, name, length);
        name = name[length] ? name + length + 1 : NULL;
    }
    return node;
}

static struct call_node *node_for(struct drawing *drawing, const struct session *session,
                                  sqlite3_value *stack) {
    struct call_tree *tree = &drawing->tree;
    if (sqlite3_value_type(stack) == SQLITE_NULL)
        return add_text(tree, "[unknown]");
    struct traced_stack own = stack_texts_recognise(&session->stack_texts, stack);
    if (own.stack)
        return keep_trace(drawing, own.trace) ? call_tree_graft(tree, &tree->root, own.stack) : NULL;
    const char *text = text_argument(stack, "a stack");
    return text ? add_text(tree, text) : NULL;
}

static bool read_weight(sqlite3_value *value, double *weight) {
    if (sqlite3_value_type(value) == SQLITE_NULL)
        return true;
    return real_argument(value, "a weight", weight) &&
           (*weight >= 0 || fail("a weight must not be negative"));
}

static bool start(struct drawing *drawing, int count, sqlite3_value **arguments) {
    if (count <= WEIGHT_ARGUMENT || count > MOST_ARGUMENTS)
        return fail("wrong number of arguments to armtrace_flamegraph()");
    drawing->is_started = true;
    drawing->style.has_baseline = count > BASELINE_ARGUMENT;
    if (!call_tree_start(&drawing->tree, BY_KIND, SIZE_MAX))
        return false;
    if (count <= TITLE_ARGUMENT || sqlite3_value_type(arguments[TITLE_ARGUMENT]) == SQLITE_NULL)
        return true;
    const char *title = text_argument(arguments[TITLE_ARGUMENT], "the title");
    drawing->style.title = title ? arena_printable(&drawing->tree.arena, title, SIZE_MAX) : NULL;
    return drawing->style.title;
}

static bool add_row(struct drawing *drawing, const struct session *session, int count,
                    sqlite3_value **arguments) {
    if (!drawing->is_started && !start(drawing, count, arguments))
        return false;
    double weight = 0, baseline = 0;
    if (!read_weight(arguments[WEIGHT_ARGUMENT], &weight) ||
        (drawing->style.has_baseline && !read_weight(arguments[BASELINE_ARGUMENT], &baseline)))
        return false;
    if (weight == 0 && baseline == 0)
        return true;
    struct call_node *node = node_for(drawing, session, arguments[STACK_ARGUMENT]);
    if (!node)
        return false;
    node->self[WEIGHT] += weight;
    node->self[BASELINE] += baseline;
    return true;
}

static void step(sqlite3_context *context, int count, sqlite3_value **arguments) {
    struct drawing *drawing = sqlite3_aggregate_context(context, sizeof *drawing);
    if (!drawing || !add_row(drawing, sqlite3_user_data(context), count, arguments))
        report_to_function(context);
}

static bool draw(struct drawing *drawing, byte_vector *svg) {
    struct call_tree *tree = &drawing->tree;
    if (tree->nodes.count <= 1 || !call_tree_finish(tree))
        return false;
    if (!isfinite(tree->root.inclusive[WEIGHT] + tree->root.inclusive[BASELINE]))
        return fail("the weights add up to more than a number can hold");
    return tree->root.inclusive[WEIGHT] > 0 && draw_flame_graph(svg, tree, &drawing->style);
}

static void finish(sqlite3_context *context) {
    struct drawing *drawing = sqlite3_aggregate_context(context, 0);
    if (!drawing)
        return;
    byte_vector svg = {0};
    if (draw(drawing, &svg))
        sqlite3_result_text64(context, (char *)svg.items, svg.count, SQLITE_TRANSIENT, SQLITE_UTF8);
    else if (failed())
        report_to_function(context);
    vector_free(&svg);
    call_tree_free(&drawing->tree);
    FOR_EACH (trace, &drawing->traces)
        trace_release(*trace);
    vector_free(&drawing->traces);
}

static void release(void *session) {
    session_release(session);
}

int register_flamegraph(struct session *session) {
    return sqlite3_create_function_v2(session->connection, "armtrace_flamegraph", -1, PURE_FUNCTION,
                                      session_retain(session), NULL, step, finish, release);
}
