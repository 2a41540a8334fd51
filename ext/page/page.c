// Runs each section's query, and writes the results as data for page.js to show.
#include "ext/page/page.h"

#include "decoder/symbols/disassemble.h"
#include "ext/page/assets.h"
#include "ext/page/flame_data.h"
#include "ext/page/json.h"
#include "ext/page/section.h"
#include "ext/tables/weighed_stacks.h"

#include <inttypes.h>

enum { ANNOTATED_FUNCTIONS = 5, TIMELINE_BUCKETS = 200, DEFAULT_BUCKET_NS = 1000000 };

// The browser is told to load nothing, whatever a recording's names might hold.
static const char page_start[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:\">\n"
    "<title>armtrace</title>\n<link rel=\"icon\" href=\"data:,\">\n";

// How the sections' SQL differs between the kinds of trace.
struct source_words {
    const char *key;
    const char *summary, *weight, *stack;
    const char *instructions, *instruction_weight, *latency; // a table with a row for each instruction
};

static const struct source_words all_source_words[] = {
    {.key = "etm",
     .summary = "etm_summary",
     .weight = "instructions",
     .stack = "stack",
     .instructions = "etm_hotspot",
     .instruction_weight = "count",
     .latency = ""},
    {.key = "spe",
     .summary = "spe_summary",
     .weight = "samples",
     .stack = "binary || ';' || ifnull(symbol, '[unknown]')",
     .instructions = "spe_summary",
     .instruction_weight = "samples",
     .latency = ", sum(total_latency) / sum(samples) AS mean_latency"},
    {.key = "samples",
     .summary = "sample_summary",
     .weight = "period",
     .stack = "stack",
     .instructions = "sample_summary",
     .instruction_weight = "period",
     .latency = ""},
};

static const struct section recording_section = {
    .view = "facts",
    .title = "Recording",
    .columns = "key, value",
    .from = "trace_info",
    .ending = "LIMIT 200",
};

static const struct section problem_section = {
    .view = "problems",
    .title = "Problems",
    .note = "What was lost or is doubtful, most serious first.",
    .columns = "severity, message, subject, amount, unit, advice",
    .from = "diagnostic",
    .ending = "ORDER BY severity <> 'error', severity <> 'warning', amount DESC LIMIT 50",
};

static const struct section function_section = {
    .view = "table",
    .title = "Hot functions",
    .note = "Where execution went. A function's callees are not included.",
    .columns = "symbol, share, weight, unit, binary",
    .from = "hot_function",
    .ending = "ORDER BY share DESC, weight DESC LIMIT 100",
    .filters = SOURCED_REPORT,
};

static const struct section spe_sections[] = {
    {.view = "table",
     .title = "Memory levels",
     .note = "Where loads found their data. The share is of all load latency, and latencies are in cycles.",
     .columns = "level, share, samples, mean_latency, median_latency, p90_latency, p99_latency",
     .from = "memory_level",
     .filters = FILTERED_REPORT},
    {.view = "table",
     .title = "Load latency",
     .note = "The source lines whose loads cost the most cycles.",
     .columns = "symbol, share, source_file, source_line, samples, mean_latency, median_latency, p99_latency",
     .from = "load_latency",
     .ending = "LIMIT 50",
     .filters = FILTERED_REPORT},
    {.view = "table",
     .title = "Hot fields",
     .note = "The fields of structs that were accessed most. Naming them takes debug information.",
     .columns = "data_type, data_field, share, samples, mean_latency, reads, writes, l1d_misses, llc_misses",
     .from = "hot_field",
     .ending = "LIMIT 50",
     .filters = FILTERED_REPORT},
    {.view = "table",
     .title = "Contended lines",
     .note = "Cache lines that several threads use and one writes.",
     .columns = "armtrace_hex(cache_line) AS line, share, data_symbol, sharing, threads, samples, writes, "
                "mean_latency, symbols",
     .from = "contended_line",
     .ending = "LIMIT 50",
     .filters = FILTERED_REPORT},
};

// What earlier sections found out for later ones.
struct page {
    struct exporter *exporter;
    const struct source_words *words;
    struct cell first_ns, last_ns;
    const char *hottest[ANNOTATED_FUNCTIONS + 1]; // NULL-ended
    size_t hottest_count;
    const char *event; // of the hottest function, where the weights of several events cannot be added
    struct arena arena;
};

static bool note_time_span(struct exporter *exporter, const struct sql_value *values, size_t count,
                           void *state) {
    (void)exporter, (void)count;
    struct page *page = state;
    const char *key = values[0].text;
    int64_t time = values[1].integer;
    if (strcmp(key, "first_record_ns") == 0 && (!page->first_ns.present || time < page->first_ns.value))
        page->first_ns = integer(time);
    if (strcmp(key, "last_record_ns") == 0 && (!page->last_ns.present || time > page->last_ns.value))
        page->last_ns = integer(time);
    return true;
}

static bool note_hottest(struct exporter *exporter, const struct sql_value *values, size_t count,
                         void *state) {
    (void)exporter, (void)count;
    enum { SYMBOL, SHARE, AMOUNT, UNIT };
    struct page *page = state;
    const char *name = values[SYMBOL].text;
    if (!page->event && values[UNIT].text && strcmp(page->words->key, "samples") == 0)
        page->event = arena_text(&page->arena, values[UNIT].text, SIZE_MAX);
    if (!name || page->hottest_count == ANNOTATED_FUNCTIONS)
        return !failed();
    for (size_t i = 0; i < page->hottest_count; i++)
        if (strcmp(page->hottest[i], name) == 0)
            return !failed();
    page->hottest[page->hottest_count++] = arena_text(&page->arena, name, SIZE_MAX);
    return !failed();
}

// The children of the tree's root are the units. Of several, the one that the other sections show is drawn.
static const struct call_node *unit_to_draw(const struct page *page, const struct call_tree *tree) {
    for (size_t at = 1; page->event && at < tree->root.size; at += tree->nodes.items[at]->size)
        if (strcmp(tree->nodes.items[at]->stack->name, page->event) == 0)
            return tree->nodes.items[at];
    return tree->root.size > 1 ? tree->nodes.items[1] : NULL;
}

static void write_stacks(const struct page *page, struct call_tree *tree) {
    struct exporter *exporter = page->exporter;
    if (!call_tree_start(tree, BY_KIND, exporter->part.trace->options.memory) ||
        !weigh_stacks(tree, &exporter->part, false))
        return;
    const struct call_node *unit = unit_to_draw(page, tree);
    if (!unit)
        return;
    bytes_format(&exporter->text, ",\"graph\":");
    flame_data_write(&exporter->text, tree, unit, &(struct flame_graph_style){.title = unit->stack->name});
}

static bool write_flame_graph(struct page *page) {
    struct section section = {
        .view = "flame",
        .title = "Flame graph",
        .note = "Callers are above their callees, and a frame's width is its share.",
        .columns = arena_format(&page->arena, "writefile('flame.svg', armtrace_flamegraph(%s, %s))",
                                page->words->stack, page->words->weight),
        .from = page->words->summary,
        .key = "event",
        .value = page->event,
        .filters = FILTERED_TABLE,
    };
    if (failed() || !section_start(page->exporter, &section))
        return false;
    struct call_tree tree;
    write_stacks(page, &tree);
    call_tree_free(&tree);
    return section_finish(page->exporter);
}

// A round width that gives at most TIMELINE_BUCKETS.
static int64_t bucket_width(const struct page *page) {
    const struct cell *filters = page->exporter->part.filters;
    struct cell first =
        filters[FILTER_SINCE].value > page->first_ns.value ? filters[FILTER_SINCE] : page->first_ns;
    struct cell last = page->last_ns;
    if (filters[FILTER_UNTIL].present && (!last.present || filters[FILTER_UNTIL].value < last.value))
        last = filters[FILTER_UNTIL];
    if (!first.present || !last.present || last.value <= first.value)
        return DEFAULT_BUCKET_NS;
    int64_t least = (int64_t)(((uint64_t)last.value - (uint64_t)first.value) / TIMELINE_BUCKETS);
    int64_t power = 1;
    while (power * 5 < least)
        power *= 10;
    if (power >= least)
        return power;
    return power * 2 >= least ? power * 2 : power * 5;
}

static bool write_timeline(struct page *page) {
    int64_t width = bucket_width(page);
    struct section section = {
        .view = "timeline",
        .title = "Timeline",
        .note = "How busy each thread was.",
        .columns = arena_format(&page->arena, "bucket, %" PRId64 " AS width, tid, comm, sum(%s) AS %s", width,
                                page->words->weight, page->words->weight),
        .from = page->words->summary,
        .key = "event",
        .value = page->event,
        .condition = arena_format(&page->arena, "bucket_ns = %" PRId64, width),
        .ending = "GROUP BY bucket, tid, comm ORDER BY 5 DESC LIMIT 30000",
        .filters = FILTERED_TABLE,
    };
    return !failed() && section_write(page->exporter, &section, NULL, NULL);
}

static bool write_spe_sections(const struct page *page) {
    const struct trace *trace = page->exporter->part.trace;
    bool holds_spe = trace_holds(trace, sources[SOURCE_SPE]);
    for (size_t i = 0; holds_spe && i < COUNT_OF(spe_sections); i++)
        if (!section_write(page->exporter, &spe_sections[i], NULL, NULL))
            return false;
    return true;
}

// LLVM is optional, and the source lines are worth showing without it.
static bool can_disassemble(void) {
    static const uint8_t nop[] = {0x1f, 0x20, 0x03, 0xd5};
    char text[DISASSEMBLY_SIZE];
    if (disassemble(ISA_A64, nop, sizeof nop, 0, text))
        return true;
    struct error error = {0};
    error_take(&error);
    if (error.kind == ERROR_MEMORY)
        fail_memory();
    return false;
}

static const char *source_columns(struct page *page, bool has_disassembly) {
    const char *columns = arena_format(
        &page->arena,
        "symbol, source_file, source_line, armtrace_source_text(source_file, source_line) AS source_text, "
        "armtrace_hex(coalesce(elf_address, pc)) AS address, sum(%s) AS weight%s",
        page->words->instruction_weight, page->words->latency);
    if (!columns || !has_disassembly)
        return columns;
    return arena_format(&page->arena,
                        "%s, (SELECT disassembly FROM " TABLE_MARK
                        "mapped_instruction(t.mapping_id, t.pc, 1%s)) AS disassembly",
                        columns, page->exporter->trace_name ? ", t.trace" : "");
}

// One pass serves all the functions, where the annotate report would take one for each.
static bool write_source(struct page *page) {
    if (!page->hottest_count)
        return true;
    bool has_disassembly = can_disassemble();
    struct section section = {
        .view = "source",
        .title = "Source",
        .note = arena_format(&page->arena,
                             "The lines of the hottest functions that ran or were sampled. Click one for its "
                             "instructions. The report annotate('NAME') lists any function in full.%s",
                             has_disassembly ? "" : " To see disassembly too, install LLVM (libllvm19)."),
        .columns = source_columns(page, has_disassembly),
        .from = page->words->instructions,
        .alias = "t",
        .symbols = page->hottest,
        .key = "event",
        .value = page->event,
        .ending = "GROUP BY symbol, binary, address ORDER BY weight DESC LIMIT 3000",
        .filters = FILTERED_TABLE,
    };
    return !failed() && section_write(page->exporter, &section, NULL, NULL);
}

static bool write_start(struct exporter *exporter) {
    const struct trace *trace = exporter->part.trace;
    byte_vector *html = &exporter->text;
    byte_vector contents = {0};
    bytes_format(html, "%s<style>\n%s%s</style>\n", page_start, page_css, flame_graph_css);
    bytes_format(html, "<body>\n<noscript>This page needs JavaScript.</noscript>\n");
    bytes_format(html,
                 "<script>\n%s%s\nshowPage({\"version\":\"" ARMTRACE_VERSION "\",\"path\":", flame_graph_js,
                 page_js);
    json_text(html, trace->path);
    bytes_format(html, ",\"contents\":");
    if (trace_describe(trace, &contents))
        json_text(html, (char *)contents.items);
    vector_free(&contents);
    return !failed() && export_print(exporter, "}, [\n");
}

static bool write_sections(struct page *page) {
    struct exporter *exporter = page->exporter;
    if (!section_write(exporter, &recording_section, note_time_span, page) ||
        !section_write(exporter, &problem_section, NULL, NULL))
        return false;
    if (!section_write(exporter, &function_section, note_hottest, page))
        return false;
    return write_flame_graph(page) && write_timeline(page) && write_spe_sections(page) && write_source(page);
}

static struct source_words words_for(const struct trace_part *part) {
    const struct source_words *found = all_source_words;
    while (strcmp(found->key, source_key(part->source)) != 0)
        found++;
    struct source_words words = *found;
    if (part->source == sources[SOURCE_SPE]) {
        words.weight = spe_weight_name(part->trace);
        words.instruction_weight = words.weight;
    }
    return words;
}

bool write_html(struct exporter *exporter) {
    struct source_words words = words_for(&exporter->part);
    struct page page = {.exporter = exporter, .words = &words};
    bool is_good = write_start(exporter) && write_sections(&page);
    arena_free(&page.arena);
    return is_good && export_print(exporter, "]);\n</script>\n</html>\n");
}
