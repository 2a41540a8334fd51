// The form is {title, weights, functions, kinds, frames}. `frames` is one flat list, depth first, that gives
// for each frame its depth, the index of its function, and its own 1 or 2 weights. Function 0 is the root,
// and function 1 stands for callees that were merged.
#include "ext/page/flame_data.h"

#include "decoder/base/cancellation.h"
#include "ext/page/json.h"

#include <inttypes.h>
#include <locale.h>

enum { MOST_BYTES = 2 * MIB, SHORTEST_FRAME_BYTES = 8, DEEPEST = 2000 };
enum { ROOT_FUNCTION, MERGED_FUNCTION, FIRST_FUNCTION };

static const double first_cut = 1e-6;

// One attempt at fitting the tree.
struct flame_writer {
    const struct call_tree *tree;
    const struct call_node *top;
    size_t weight_count;
    double narrowest; // share of a weight that a frame needs to be kept
    byte_vector frames, names, kinds;
    VECTOR(const struct call_stack *) functions;
    struct map function_numbers;
};

static void forget_attempt(struct flame_writer *writer) {
    vector_free(&writer->frames);
    vector_free(&writer->names);
    vector_free(&writer->kinds);
    vector_free(&writer->functions);
    map_free(&writer->function_numbers);
}

// A function, and where to find those already numbered.
struct wanted_function {
    const struct flame_writer *writer;
    const struct call_stack *stack;
};

static bool is_same_function(const void *number, const void *argument) {
    const struct wanted_function *wanted = argument;
    const struct call_stack *known = wanted->writer->functions.items[(uintptr_t)number - FIRST_FUNCTION];
    return known->kind == wanted->stack->kind && strcmp(known->name, wanted->stack->name) == 0;
}

static size_t function_number(struct flame_writer *writer, const struct call_stack *stack) {
    uint64_t key = hash_bytes(stack->kind, stack->name, stack->name_length);
    struct wanted_function wanted = {.writer = writer, .stack = stack};
    size_t number = (uintptr_t)map_find(&writer->function_numbers, &key, is_same_function, &wanted);
    if (number)
        return number;
    number = FIRST_FUNCTION + writer->functions.count;
    if (!vector_push(&writer->functions, stack) || !map_put_number(&writer->function_numbers, key, number))
        return 0;
    bytes_format(&writer->names, ",");
    json_function(&writer->names, stack->name);
    bytes_format(&writer->kinds, ",%d", (int)stack->kind);
    return number;
}

static size_t depth_of(const struct flame_writer *writer, const struct call_node *node) {
    return call_node_depth(node) - call_node_depth(writer->top);
}

static bool is_kept(const struct flame_writer *writer, const struct call_node *node) {
    if (depth_of(writer, node) > DEEPEST)
        return false;
    for (size_t i = 0; i < writer->weight_count; i++)
        if (node->inclusive[i] > writer->narrowest * writer->top->inclusive[i])
            return true;
    return false;
}

static void write_frame(struct flame_writer *writer, size_t depth, size_t function, const double *weights) {
    json_separate(&writer->frames);
    bytes_format(&writer->frames, "%zu,%zu", depth, function);
    for (size_t i = 0; i < writer->weight_count; i++) {
        // Printing a double takes ten times as long.
        if (weights[i] < 0x1p63 && weights[i] == (double)(uint64_t)weights[i])
            bytes_format(&writer->frames, ",%" PRIu64, (uint64_t)weights[i]);
        else
            bytes_format(&writer->frames, ",%.15g", weights[i]);
    }
}

static void write_merged_callees(struct flame_writer *writer, const struct call_node *node) {
    double merged[WEIGHT_COUNT] = {0};
    for (size_t at = node->number + 1; at < node->number + node->size;) {
        const struct call_node *callee = writer->tree->nodes.items[at];
        for (size_t i = 0; !is_kept(writer, callee) && i < WEIGHT_COUNT; i++)
            merged[i] += callee->inclusive[i];
        at += callee->size;
    }
    if (merged[WEIGHT] > 0 || merged[BASELINE] > 0)
        write_frame(writer, depth_of(writer, node) + 1, MERGED_FUNCTION, merged);
}

// False if they take too much room, and on failure.
static bool write_frames(struct flame_writer *writer) {
    const struct call_node *top = writer->top;
    for (size_t at = top->number; at < top->number + top->size;) {
        const struct call_node *node = writer->tree->nodes.items[at];
        if (node != top && !is_kept(writer, node)) {
            at += node->size;
            continue;
        }
        size_t function = node == top ? ROOT_FUNCTION : function_number(writer, node->stack);
        write_frame(writer, depth_of(writer, node), function, node->self);
        write_merged_callees(writer, node);
        if (failed() || !keep_going() || writer->frames.count + writer->names.count > MOST_BYTES)
            return false;
        at++;
    }
    return true;
}

static void append_part(byte_vector *json, const char *before, const byte_vector *part) {
    bytes_format(json, "%s", before);
    if (part->count)
        bytes_append(json, part->items, part->count);
}

static void assemble(byte_vector *json, const struct flame_writer *writer, const char *title) {
    bytes_format(json, "{\"title\":");
    json_text(json, title);
    bytes_format(json, ",\"weights\":%zu", writer->weight_count);
    append_part(json, ",\"functions\":[\"all\",\"[too narrow or deep to keep]\"", &writer->names);
    append_part(json, "],\"kinds\":[0,0", &writer->kinds);
    append_part(json, "],\"frames\":[", &writer->frames);
    bytes_format(json, "]}");
}

bool flame_data_write(byte_vector *json, const struct call_tree *tree, const struct call_node *top,
                      const struct flame_graph_style *style) {
    struct flame_writer writer = {
        .tree = tree,
        .top = top,
        .weight_count = style->has_baseline ? WEIGHT_COUNT : 1,
        .narrowest = top->size > MOST_BYTES / SHORTEST_FRAME_BYTES ? first_cut : 0,
    };
    // The host's locale may have a decimal comma. glibc needs no memory for the C locale.
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t host_locale = uselocale(c_locale);
    while (!write_frames(&writer) && !failed()) {
        forget_attempt(&writer);
        writer.narrowest = MAX(first_cut, writer.narrowest * 2);
    }
    uselocale(host_locale);
    freelocale(c_locale);
    if (!failed())
        assemble(json, &writer, style->title);
    forget_attempt(&writer);
    return !failed();
}
