#include "ext/page/flame_graph.h"

#include "ext/export/escape.h"

#include <inttypes.h>

enum { ROW_HEIGHT = 20, HEADER_HEIGHT = 32 };

// Of the whole width. Narrower frames are left out, which bounds the file's size.
#define NARROWEST 0.00002

// Each frame is an <svg> of its own, which clips its label, and whose place is a percentage of the width.
static const char style[] = "<style>text{font:12px sans-serif;fill:#111}svg svg{cursor:pointer}"
                            "svg svg rect{stroke:#fff}svg svg:hover rect{stroke:#111}</style>\n";

static const char script[] =
    "<script><![CDATA[\n"
    "const frames = [...document.querySelectorAll('svg svg')].map(node => {\n"
    "  const [x, y, width] = ['x', 'y', 'width'].map(name => parseFloat(node.getAttribute(name)));\n"
    "  return {node, x, y, width};\n"
    "});\n"
    "function zoom(focus) {\n"
    "  for (const {node, x, y, width} of frames) {\n"
    "    const left = Math.max(x, focus.x), right = Math.min(x + width, focus.x + focus.width);\n"
    "    node.style.display = right - left > 1e-5 ? '' : 'none';\n"
    "    node.style.opacity = y > focus.y ? 0.5 : 1;\n"
    "    node.setAttribute('x', (left - focus.x) / focus.width * 100 + '%');\n"
    "    node.setAttribute('width', Math.max(right - left, 0) / focus.width * 100 + '%');\n"
    "  }\n"
    "}\n"
    "for (const frame of frames) frame.node.addEventListener('click', () => zoom(frame));\n"
    "]]></script>\n";

// The C library's printf would write the locale's decimal separator.
static bool print_fixed(byte_vector *svg, double value, int decimals) {
    uint64_t scale = 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    uint64_t scaled = (uint64_t)(value * (double)scale + 0.5);
    return bytes_format(svg, "%" PRIu64 ".%0*" PRIu64, scaled / scale, decimals, scaled % scale);
}

static bool draw_frame(byte_vector *svg, const struct call_node *node, double start, double total,
                       size_t depth) {
    const char *name = node->stack ? node->stack->name : "all";
    double weight = node->inclusive[WEIGHT];
    uint64_t hash = hash_text(name);
    bytes_format(svg, "<svg x=\"");
    print_fixed(svg, start / total * 100, 6);
    bytes_format(svg, "%%\" width=\"");
    print_fixed(svg, weight / total * 100, 6);
    bytes_format(svg, "%%\" y=\"%zu\" height=\"%d\"><title>",
                 HEADER_HEIGHT + (depth - call_node_depth(node)) * ROW_HEIGHT, ROW_HEIGHT);
    append_name(svg, name, ESCAPE_XML);
    bytes_format(svg, " (%.12g, ", weight);
    print_fixed(svg, weight / total * 100, 2);
    bytes_format(
        svg,
        "%%)</title><rect width=\"100%%\" height=\"100%%\" fill=\"hsl(%d,90%%,%d%%)\"/><text x=\"4\" y=\"14\">",
        (int)(8 + hash % 44), (int)(60 + (hash >> 16) % 14));
    append_name(svg, name, ESCAPE_XML);
    bytes_format(svg, "</text></svg>\n");
    return !failed();
}

static bool is_drawn(const struct call_tree *tree, const struct call_node *node) {
    return node->inclusive[WEIGHT] >= NARROWEST * tree->root.inclusive[WEIGHT];
}

bool draw_flame_graph(byte_vector *svg, const struct call_tree *tree,
                      const struct flame_graph_style *options) {
    (void)options;
    size_t depth = 0;
    FOR_EACH (node, &tree->nodes)
        if (is_drawn(tree, *node))
            depth = MAX(depth, call_node_depth(*node));
    bytes_format(svg,
                 "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n%s"
                 "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                 "<text x=\"4\" y=\"18\">Click a frame to zoom in, and one below it to zoom out.</text>\n",
                 HEADER_HEIGHT + (depth + 1) * ROW_HEIGHT, style);
    double start = 0;
    FOR_EACH (node, &tree->nodes) {
        if (is_drawn(tree, *node) && !draw_frame(svg, *node, start, tree->root.inclusive[WEIGHT], depth))
            return false;
        start += (*node)->self[WEIGHT];
    }
    return bytes_format(svg, "%s</svg>\n", script);
}
