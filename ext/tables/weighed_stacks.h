// The stacks of any source, with their weights, as one call tree.
#pragma once

#include "decoder/stack/call_tree.h"
#include "ext/query/common_filter.h"

// Different events must not be added up, so the root's children are the units, such as "instructions". Under
// each come the threads' names, if `by_thread`, and then the stacks. Finishes the tree.
bool weigh_stacks(struct call_tree *tree, const struct trace_part *part, bool by_thread);

// The measure of spe_summary and spe_hotspot that makes records comparable, which is also the unit's name.
static inline const char *spe_weight_name(const struct trace *trace) {
    return trace_periods_differ(trace) ? "operations" : "samples";
}
