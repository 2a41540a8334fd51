#include "ext/export/stack_export.h"

static bool check_not_empty(const struct exporter *exporter, const struct call_tree *tree) {
    return tree->root.size > 1 ||
           fail("there is nothing to export in that part of %s; see the diagnostic table",
                exporter->part.trace->path);
}

bool export_stacks(struct exporter *exporter, unsigned identity,
                   bool (*print)(struct exporter *exporter, const struct call_tree *tree)) {
    struct call_tree tree;
    bool is_good = call_tree_start(&tree, identity, exporter->part.trace->options.memory) &&
                   weigh_stacks(&tree, &exporter->part, exporter->by_thread) &&
                   check_not_empty(exporter, &tree) && print(exporter, &tree);
    call_tree_free(&tree);
    return is_good;
}
