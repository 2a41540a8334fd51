// Folded stacks: a line for each stack, with its weight.
#include "decoder/base/cancellation.h"
#include "ext/export/stack_export.h"

#include <inttypes.h>

// The text of the latest stack, which the next one mostly shares.
struct folder {
    byte_vector text;
    const struct call_stack *written;
    size_t skipped; // the unit's name and its semicolon, where there is only one unit
};

static bool print_stack(struct exporter *exporter, struct folder *folder, const struct call_node *node) {
    size_t length = node->stack->text_length;
    if (!vector_reserve(&folder->text, length + 1))
        return false;
    call_stack_write_over(node->stack, folder->written, (char *)folder->text.items);
    folder->written = node->stack;
    if (!bytes_append(&exporter->text, folder->text.items + folder->skipped, length - folder->skipped))
        return false;
    // Printing a double takes ten times as long.
    if (node->self[WEIGHT] < 0x1p63)
        return export_print(exporter, " %" PRIu64 "\n", (uint64_t)node->self[WEIGHT]);
    return export_print(exporter, " %.0f\n", node->self[WEIGHT]);
}

static bool print_folded(struct exporter *exporter, const struct call_tree *tree) {
    const struct call_node *first_unit = tree->nodes.items[1];
    bool has_one_unit = first_unit->size + 1 == tree->root.size;
    struct folder folder = {.skipped = has_one_unit ? first_unit->stack->text_length + 1 : 0};
    FOR_EACH (node, &tree->nodes)
        if ((*node)->self[WEIGHT] > 0 && !(keep_going() && print_stack(exporter, &folder, *node)))
            break;
    vector_free(&folder.text);
    return !failed();
}

bool write_folded(struct exporter *exporter) {
    return export_stacks(exporter, BY_NAME, print_folded);
}
