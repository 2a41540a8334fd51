// Coverage in lcov's tracefile format.
#include "ext/export/export.h"

// A function belongs to the file and line of its outermost frame, since its first instruction may be inlined.
// lcov ends a function's name at a comma, which mangled names do not have. A count that is not known makes
// the text NULL.
static const char sql[] =
    "WITH entry AS MATERIALIZED ("
    "  SELECT binary, elf_address, count FROM temp.armtrace_instruction_coverage(:trace)"
    "  WHERE symbol_offset = 0 AND source_line IS NOT NULL AND listed AND @filters(instruction_coverage)"
    "), function AS MATERIALIZED ("
    "  SELECT f.source_file, min(f.source_line) AS source_line,"
    "    replace(f.mangled_name, ',', ';') AS name, sum(count) AS count"
    "  FROM entry e"
    "  CROSS JOIN temp.armtrace_inline_frame(iif(instr(:only_binary, '*'), e.binary, coalesce(:only_binary, e.binary)),"
    "    e.elf_address, :trace) f"
    "  WHERE NOT f.inlined AND f.source_line IS NOT NULL AND f.mangled_name IS NOT NULL GROUP BY 1, 3"
    "), branch AS MATERIALIZED ("
    "  SELECT *, iif(outcomes = 0 AND taken_count = 0, '-', NULL) AS unreached,"
    "    row_number() OVER (PARTITION BY source_file, source_line ORDER BY binary, elf_address) - 1 AS block"
    "  FROM temp.armtrace_branch_coverage(:trace) WHERE source_line IS NOT NULL AND @filters(branch_coverage)"
    "), record(source_file, part, source_line, block, is_hit, text) AS ("
    "  SELECT source_file, 0, source_line, name, 0, 'FN:' || source_line || ',' || name FROM function"
    "    WHERE count IS NOT NULL"
    "  UNION ALL SELECT source_file, 1, source_line, name, count > 0,"
    "    'FNDA:' || count || ',' || name FROM function"
    "  UNION ALL SELECT source_file, 2, source_line, block, taken_count > 0,"
    "    printf('BRDA:%d,%d,0,', source_line, block) || coalesce(unreached, taken_count) FROM branch"
    "  UNION ALL SELECT source_file, 2, source_line, block, not_taken_count > 0,"
    "    printf('BRDA:%d,%d,1,', source_line, block) || coalesce(unreached, not_taken_count) FROM branch"
    "  UNION ALL SELECT source_file, 3, source_line, 0, count > 0, 'DA:' || source_line || ',' || count"
    "    FROM temp.armtrace_line_coverage(:trace) WHERE @filters(line_coverage)"
    ") SELECT source_file, part, is_hit, text FROM record ORDER BY source_file, part, source_line, block, text";

enum { FUNCTIONS = 1, BRANCHES, LINES, PART_COUNT };

// The totals of the file whose records are being written.
struct source_file {
    char *path;
    size_t found[PART_COUNT], hit[PART_COUNT];
};

static bool end_file(struct exporter *exporter, struct source_file *file) {
    if (file->path)
        export_print(exporter, "FNF:%zu\nFNH:%zu\nBRF:%zu\nBRH:%zu\nLF:%zu\nLH:%zu\nend_of_record\n",
                     file->found[FUNCTIONS], file->hit[FUNCTIONS], file->found[BRANCHES], file->hit[BRANCHES],
                     file->found[LINES], file->hit[LINES]);
    free(file->path);
    *file = (struct source_file){0};
    return !failed();
}

static bool enter_file(struct exporter *exporter, struct source_file *file, const char *path) {
    if (file->path && strcmp(file->path, path) == 0)
        return true;
    if (!end_file(exporter, file))
        return false;
    file->path = text_copy(path);
    return file->path && export_print(exporter, "SF:%s\n", path);
}

static bool add_record(struct exporter *exporter, const struct sql_value *values, size_t count, void *state) {
    enum { PATH, PART, IS_HIT, TEXT };
    (void)count;
    struct source_file *file = state;
    if (!values[TEXT].text)
        return exporter->allows_partial ||
               fail(
                   "trace was lost, so code that it does not show may still have run; see the diagnostic table, or pass partial=1 to export only what did run");
    if (!enter_file(exporter, file, values[PATH].text))
        return false;
    file->found[values[PART].integer]++;
    file->hit[values[PART].integer] += (size_t)values[IS_HIT].integer;
    return export_print(exporter, "%s\n", values[TEXT].text);
}

bool write_lcov(struct exporter *exporter) {
    struct source_file file = {0};
    export_each_row(exporter, sql, add_record, &file);
    return end_file(exporter, &file);
}
