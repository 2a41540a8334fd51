// The file holds the widest frames already drawn, for viewers that run no scripts, and the whole tree as
// data, from which its script draws them anew. The root is at the top, so that the first screen shows it
// however deep it is.
#include "ext/page/flame_graph.h"

#include "ext/export/escape.h"
#include "ext/page/assets.h"
#include "ext/page/flame_data.h"

#include <locale.h>

// flame_graph.js has the same heights.
enum { ROW_HEIGHT = 18, HEADER_HEIGHT = 84 };
enum { DEEPEST_DRAWN = 100, LONGEST_DRAWN_NAME = 200 };

static const double narrowest_drawn = 0.002;

// The part of the graph that needs no script.
struct still_picture {
    byte_vector *svg;
    double total;
    bool has_baseline;
};

static bool is_drawn(const struct still_picture *picture, const struct call_node *node) {
    return node->inclusive[WEIGHT] >= narrowest_drawn * picture->total &&
           call_node_depth(node) <= DEEPEST_DRAWN;
}

// The classes and shades are those of flame_graph.css.
static void draw_colour(const struct still_picture *picture, const struct call_node *node, const char *name) {
    static const char *const kinds[] = {
        [CODE_USER] = "user",       [CODE_KERNEL] = "kernel",           [CODE_JIT] = "jit",
        [CODE_INLINED] = "inlined", [CODE_INTERPRETED] = "interpreted", [CODE_RUNTIME] = "runtime"};
    if (!picture->has_baseline) {
        const char *kind = kinds[node->stack ? node->stack->kind : CODE_USER];
        bytes_format(picture->svg, "class=\"%s\" style=\"--shade:%d\"", kind, (int)(hash_text(name) % 100));
        return;
    }
    double now = node->inclusive[WEIGHT];
    double before = node->inclusive[BASELINE];
    double change = 1 - MIN(now, before) / MAX(now, before);
    bytes_format(picture->svg, "class=\"%s\" style=\"--shade:%.0f\"", now < before ? "shrank" : "grew",
                 change * 100);
}

// Each frame is an <svg> of its own, which clips its label.
static bool draw_frame(const struct still_picture *picture, const struct call_node *node, double start) {
    byte_vector *svg = picture->svg;
    const char *name = node->stack ? node->stack->name : "all";
    size_t length = MIN(strlen(name), LONGEST_DRAWN_NAME);
    double share = node->inclusive[WEIGHT] / picture->total * 100;
    bytes_format(svg, "<svg x=\"%.3f%%\" width=\"%.3f%%\" y=\"%zu\" height=\"%d\" ",
                 start / picture->total * 100, share, HEADER_HEIGHT + call_node_depth(node) * ROW_HEIGHT,
                 ROW_HEIGHT);
    draw_colour(picture, node, name);
    bytes_format(svg, "><title>");
    append_escaped(svg, name, length, ESCAPE_XML);
    bytes_format(svg, " (%.12g, %.2f%%)</title>", node->inclusive[WEIGHT], share);
    bytes_format(svg, "<rect width=\"100%%\" height=\"100%%\"/><text x=\"4\" y=\"13\">");
    append_escaped(svg, name, length, ESCAPE_XML);
    bytes_format(svg, "</text></svg>\n");
    return !failed();
}

static void draw_frames(const struct still_picture *picture, const struct call_tree *tree) {
    // The host's locale may have a decimal comma.
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t host_locale = uselocale(c_locale);
    double start = 0;
    FOR_EACH (node, &tree->nodes) {
        if (is_drawn(picture, *node) && !draw_frame(picture, *node, start))
            break;
        start += (*node)->self[WEIGHT];
    }
    uselocale(host_locale);
    freelocale(c_locale);
}

static void draw_header(const struct still_picture *picture, const struct call_tree *tree,
                        const char *title) {
    byte_vector *svg = picture->svg;
    size_t depth = 0;
    FOR_EACH (node, &tree->nodes)
        if (is_drawn(picture, *node))
            depth = MAX(depth, call_node_depth(*node));
    bytes_format(
        svg,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" width=\"100%%\" height=\"%zu\">\n<title>",
        HEADER_HEIGHT + (depth + 1) * ROW_HEIGHT);
    append_name(svg, title, ESCAPE_XML);
    bytes_format(svg, "</title>\n<style><![CDATA[\n%s]]></style>\n", flame_graph_css);
    bytes_format(
        svg,
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<text class=\"heading\" x=\"8\" y=\"24\">");
    append_name(svg, title, ESCAPE_XML);
    bytes_format(svg, "</text>\n");
}

bool draw_flame_graph(byte_vector *svg, const struct call_tree *tree,
                      const struct flame_graph_style *options) {
    struct flame_graph_style style = *options;
    if (!style.title)
        style.title = "Flame graph";
    struct still_picture picture = {
        .svg = svg, .total = tree->root.inclusive[WEIGHT], .has_baseline = style.has_baseline};
    draw_header(&picture, tree, style.title);
    draw_frames(&picture, tree);
    bytes_format(svg, "<script><![CDATA[\n%s\nnew FlameGraph(document.documentElement, ", flame_graph_js);
    if (failed() || !flame_data_write(svg, tree, &tree->root, &style))
        return false;
    return bytes_format(svg, ");\n]]></script>\n</svg>\n");
}
