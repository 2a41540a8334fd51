// What the exports of weighed stacks share.
#pragma once

#include "ext/export/export.h"
#include "ext/tables/weighed_stacks.h"

// Builds the tree that weigh_stacks describes, with frames of that identity, and has it printed.
bool export_stacks(struct exporter *exporter, unsigned identity,
                   bool (*print)(struct exporter *exporter, const struct call_tree *tree));
