// Draws a call tree as one self-contained SVG.
#pragma once

#include "decoder/stack/call_tree.h"

// What the user chose besides the stacks.
struct flame_graph_style {
    const char *title; // or NULL
    bool has_baseline; // so the graph shows how the weights differ from it
};

// The tree is finished, and its weights are finite and not all 0.
bool draw_flame_graph(byte_vector *svg, const struct call_tree *tree,
                      const struct flame_graph_style *options);
