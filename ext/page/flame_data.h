// A call tree as the JSON that flame_graph.js draws.
#pragma once

#include "ext/page/flame_graph.h"

// Draws the subtree of `top`. The narrowest frames are merged as far as needed to keep it within about 2 MB.
bool flame_data_write(byte_vector *json, const struct call_tree *tree, const struct call_node *top,
                      const struct flame_graph_style *style);
