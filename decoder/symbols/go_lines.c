// Source lines of a Go program without DWARF. Each function is a unit of its own.
#include "decoder/base/cancellation.h"
#include "decoder/symbols/line_index.h"

bool list_go_units(struct line_index *index) {
    const struct elf_source *image = &index->binary->image;
    bool is_open = elf_file_open(&index->file, image->file) &&
                   go_table_open(&index->go, index->file.elf, &image->summary);
    if (!is_open)
        return !failed() && elf_had_resources();
    elf_file_release_descriptor(&index->file);
    for (uint32_t number = 0; number < index->go.function_count; number++) {
        struct go_function function;
        if (!keep_going() || !vector_push(&index->units, (struct unit){0}))
            return false;
        if (go_table_function(&index->go, number, &function) &&
            !vector_push(&index->pending_ranges,
                         (struct interval){.start = function.start, .end = function.end, .value = number}))
            return false;
    }
    return intervals_build(&index->unit_ranges, &index->pending_ranges);
}

bool load_go_rows(struct line_index *index, struct unit *unit) {
    struct go_function function;
    unit->rows.count = 0;
    if (!go_table_function(&index->go, (size_t)(unit - index->units.items), &function))
        return true;
    struct go_runs files = go_runs_start(&index->go, &function, function.file_runs);
    struct go_runs lines = go_runs_start(&index->go, &function, function.line_runs);
    uint64_t address = function.start;
    for (; address < function.end; address = MIN(files.end, lines.end)) {
        if ((files.end <= address && !go_runs_next(&files)) ||
            (lines.end <= address && !go_runs_next(&lines)))
            break;
        struct line_row row = {.address = address,
                               .file =
                                   unit_path(index, unit, go_file_name(&index->go, &function, files.value)),
                               .line = (uint32_t)MAX(lines.value, 0),
                               .is_statement = true};
        if (failed() || !vector_push(&unit->rows, row))
            return false;
    }
    return vector_push(&unit->rows, (struct line_row){.address = address});
}
