// armtrace_flamegraph: an aggregate that draws stacks as one self-contained SVG.
#include "ext/export/escape.h"
#include "ext/export/stacks.h"
#include "ext/sqlite/real_argument.h"
#include "ext/sqlite/registry.h"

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

struct frame {
    const char *name;
    size_t length, depth;
    double start, end;
};

typedef VECTOR(struct frame) frame_vector;

struct layout {
    frame_vector open, closed;
    double position, total;
    size_t depth;
};

static bool close_frames(struct layout *layout, size_t kept) {
    while (layout->open.count > kept) {
        struct frame frame = layout->open.items[--layout->open.count];
        frame.end = layout->position;
        if (frame.end - frame.start < NARROWEST * layout->total)
            continue;
        layout->depth = MAX(layout->depth, frame.depth);
        if (!vector_push(&layout->closed, frame))
            return false;
    }
    return true;
}

// The frames that a stack shares with the one before stay open.
static bool place_stack(struct layout *layout, const struct stack *stack) {
    size_t depth = 1;
    for (const char *name = stack->text; name <= stack->text + stack->length; depth++) {
        size_t length = strcspn(name, ";");
        const struct frame *open = depth < layout->open.count ? &layout->open.items[depth] : NULL;
        bool is_shared = open && open->length == length && memcmp(open->name, name, length) == 0;
        if (!is_shared &&
            !(close_frames(layout, depth) &&
              vector_push(&layout->open, (struct frame){name, length, depth, layout->position, 0})))
            return false;
        name += length + 1;
    }
    bool is_good = close_frames(layout, depth);
    layout->position += stack->weight;
    return is_good;
}

static bool lay_out(struct layout *layout, struct stacks *stacks) {
    stacks_sort(stacks);
    FOR_EACH (stack, &stacks->list)
        layout->total += (*stack)->weight;
    if (!isfinite(layout->total))
        return fail("the weights add up to more than a number can hold");
    bool is_good = vector_push(&layout->open, (struct frame){"all", strlen("all"), 0, 0, 0});
    FOR_EACH (stack, &stacks->list)
        is_good = is_good && place_stack(layout, *stack);
    return is_good && close_frames(layout, 0);
}

// SQLite's printf, unlike the C library's, writes a decimal point in every locale.
static bool draw_frame(byte_vector *svg, const struct layout *layout, const struct frame *frame) {
    double weight = frame->end - frame->start, percent = weight / layout->total * 100;
    uint64_t hash = hash_bytes(0, frame->name, frame->length);
    char place[128], amount[64];
    sqlite3_snprintf(sizeof place, place, "x=\"%.6f%%\" width=\"%.6f%%\"", frame->start / layout->total * 100,
                     percent);
    sqlite3_snprintf(sizeof amount, amount, "%.12g, %.2f%%", weight, percent);
    return bytes_format(svg, "<svg %s y=\"%zu\" height=\"%d\"><title>", place,
                        HEADER_HEIGHT + (layout->depth - frame->depth) * ROW_HEIGHT, ROW_HEIGHT) &&
           append_escaped(svg, frame->name, frame->length, ESCAPE_XML) &&
           bytes_format(svg,
                        " (%s)</title><rect width=\"100%%\" height=\"100%%\" "
                        "fill=\"hsl(%d,90%%,%d%%)\"/><text x=\"4\" y=\"14\">",
                        amount, (int)(8 + hash % 44), (int)(60 + (hash >> 16) % 14)) &&
           append_escaped(svg, frame->name, frame->length, ESCAPE_XML) &&
           bytes_format(svg, "</text></svg>\n");
}

static bool draw(byte_vector *svg, const struct layout *layout) {
    bool is_good = bytes_format(
        svg,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n%s"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
        "<text x=\"4\" y=\"18\">Click a frame to zoom in, and one below it to zoom out.</text>\n",
        HEADER_HEIGHT + (layout->depth + 1) * ROW_HEIGHT, style);
    FOR_EACH (frame, &layout->closed)
        is_good = is_good && draw_frame(svg, layout, frame);
    return is_good && bytes_format(svg, "%s</svg>\n", script);
}

static bool add_row(struct stacks *stacks, sqlite3_value **arguments) {
    if (sqlite3_value_type(arguments[1]) == SQLITE_NULL)
        return true;
    double weight;
    const char *stack = sqlite3_value_type(arguments[0]) == SQLITE_NULL
                            ? "[unknown]"
                            : text_argument(arguments[0], "a stack");
    return stack && real_argument(arguments[1], "a weight", &weight) &&
           (weight >= 0 || fail("a weight must not be negative")) &&
           stacks_add(stacks, stack, strlen(stack), weight);
}

static void step(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    struct stacks *stacks = sqlite3_aggregate_context(context, sizeof *stacks);
    if (!stacks || !add_row(stacks, arguments))
        report_to_function(context);
}

static void finish(sqlite3_context *context) {
    struct stacks *stacks = sqlite3_aggregate_context(context, 0);
    if (!stacks)
        return;
    struct layout layout = {0};
    byte_vector svg = {0};
    if (stacks->list.count && lay_out(&layout, stacks) && draw(&svg, &layout))
        sqlite3_result_text64(context, (char *)svg.items, svg.count, SQLITE_TRANSIENT, SQLITE_UTF8);
    else if (failed())
        report_to_function(context);
    vector_free(&svg);
    vector_free(&layout.open);
    vector_free(&layout.closed);
    stacks_free(stacks);
}

int register_flamegraph(struct session *session) {
    return sqlite3_create_function(session->connection, "armtrace_flamegraph", 2, PURE_FUNCTION, NULL, NULL,
                                   step, finish);
}
