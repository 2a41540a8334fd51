// Folded stacks: a line for each stack, with its weight.
#include "decoder/base/file.h"
#include "decoder/symbols/lines.h"
#include "ext/export/escape.h"
#include "ext/export/export.h"
#include "ext/export/stacks.h"

struct folder {
    struct stacks stacks;
    VECTOR(const char *) frames; // innermost first
    byte_vector text;
    sqlite3_stmt *chains; // runs ahead of the samples, in the same order
    bool has_chain_row;
};

static bool push_frame(struct folder *folder, const char *name) {
    return vector_push(&folder->frames, name ? name : "[unknown]");
}

static bool fold_frames(struct folder *folder, double weight) {
    byte_vector *text = &folder->text;
    text->count = 0;
    while (folder->frames.count) {
        size_t start = text->count;
        const char *name = folder->frames.items[--folder->frames.count];
        if (!bytes_append(text, name, strlen(name) + 1))
            return false;
        for (size_t at = start; at < text->count; at++)
            text->items[at] = text->items[at] == ';' ? ':' : text->items[at] ? text->items[at] : ';';
    }
    return stacks_add(&folder->stacks, (char *)text->items, text->count - 1, weight);
}

static bool add_call(struct exporter *exporter, sqlite3_stmt *row, void *state) {
    const char *stack = column_text(row, 3);
    return !stack || !export_includes(exporter, export_place(exporter, row, 0)) ||
           stacks_add(&((struct folder *)state)->stacks, stack, strlen(stack), sqlite3_column_double(row, 2));
}

// SPE has no stacks: only the binary, the function and what was inlined into it are known.
static bool add_instruction(struct exporter *exporter, sqlite3_stmt *row, void *state) {
    struct place place = export_place(exporter, row, 0);
    if (!export_includes(exporter, place))
        return true;
    struct location location = place_location(place);
    for (struct scope *scope = location_scope(location); scope && scope->caller; scope = scope->caller)
        if (!push_frame(state, cached_name(location.binary, scope->mangled_name, &scope->name)))
            return false;
    return push_frame(state, location_symbol_name(location)) &&
           push_frame(state, place.mapping ? path_base_name(place.mapping->region.file->path) : NULL) &&
           fold_frames(state, sqlite3_column_double(row, 2));
}

static bool push_place(struct folder *folder, struct place place) {
    return push_frame(folder, location_symbol_name(place_location(place)));
}

static bool add_sample(struct exporter *exporter, sqlite3_stmt *row, void *state) {
    enum { WEIGHT = 2, ID, EVENT };
    struct folder *folder = state;
    struct place place = export_place(exporter, row, 0);
    if (!export_includes(exporter, place))
        return true;
    int64_t id = sqlite3_column_int64(row, ID);
    for (; folder->has_chain_row && sqlite3_column_int64(folder->chains, 2) <= id;
         folder->has_chain_row = inner_step(folder->chains))
        if (sqlite3_column_int64(folder->chains, 2) == id &&
            !push_place(folder, export_place(exporter, folder->chains, 0)))
            return false;
    return (folder->frames.count || push_place(folder, place)) &&
           (!column_text(row, EVENT) || push_frame(folder, column_text(row, EVENT))) &&
           fold_frames(folder, sqlite3_column_double(row, WEIGHT));
}

// Different events must not be added up, so where there are several, each is a root.
static bool fold_samples(struct exporter *exporter, struct folder *folder) {
    folder->chains =
        export_prepare(exporter, "SELECT mapping_id, pc, sample_id FROM temp.armtrace_sample_frame(:trace)");
    folder->has_chain_row = folder->chains && inner_step(folder->chains);
    return !failed() &&
           export_each_row(exporter,
                           "SELECT mapping_id, pc, coalesce(period, 1), id, "
                           "iif((SELECT count(*) > 1 FROM ("
                           "  SELECT DISTINCT event FROM temp.armtrace_sample(:trace))), event, NULL) "
                           "FROM temp.armtrace_sample(:trace) WHERE " IN_PROCESS " AND " IN_WINDOW,
                           add_sample, folder);
}

static bool fold(struct exporter *exporter, struct folder *folder) {
    if (export_reads(exporter, "etm"))
        return export_each_row(
            exporter,
            "SELECT mapping_id, pc, self_instructions, stack FROM temp.armtrace_etm_call(:trace) "
            "WHERE " IN_PROCESS " AND " IN_WINDOW,
            add_call, folder);
    if (export_reads(exporter, "spe"))
        return export_each_row(
            exporter,
            "SELECT mapping_id, pc, weight "
            "FROM temp.armtrace_hot_instruction(:trace, :since_ns, :until_ns, :pid, 'spe')",
            add_instruction, folder);
    return fold_samples(exporter, folder);
}

bool write_folded(struct exporter *exporter) {
    struct folder folder = {0};
    bool is_good = fold(exporter, &folder) &&
                   (folder.stacks.list.count ||
                    fail("there is nothing to export in that part of %s; see the diagnostic table",
                         exporter->trace->path));
    stacks_sort(&folder.stacks);
    FOR_EACH (stack, &folder.stacks.list)
        is_good = is_good && append_name(&exporter->text, (*stack)->text, ESCAPE_LINE) &&
                  export_print(exporter, " %.0f\n", (*stack)->weight);
    sqlite3_finalize(folder.chains);
    stacks_free(&folder.stacks);
    vector_free(&folder.frames);
    vector_free(&folder.text);
    return is_good;
}
