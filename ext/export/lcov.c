// Coverage in lcov's tracefile format.
#include "ext/export/escape.h"
#include "ext/export/export.h"

#define ARGUMENTS "(:trace, :since_ns, :until_ns, :pid, :binary)"

// A function belongs to the file and line of its outermost frame, since its first instruction may be inlined.
// lcov ends a function's name at a comma, which mangled names do not have.
static const char sql[] =
    "WITH entry AS MATERIALIZED ("
    "  SELECT binary, elf_address, count FROM temp.armtrace_instruction_coverage" ARGUMENTS
    "  WHERE symbol_offset = 0 AND source_line IS NOT NULL"
    "), function AS MATERIALIZED ("
    "  SELECT f.source_file, min(f.source_line) AS source_line,"
    "    replace(f.mangled_name, ',', ';') AS name, sum(count) AS count"
    "  FROM entry e"
    "  CROSS JOIN temp.armtrace_inline_frame(coalesce(:binary, e.binary), e.elf_address, :trace) f"
    "  WHERE NOT f.inlined AND f.source_line IS NOT NULL GROUP BY 1, 3"
    "), branch AS MATERIALIZED ("
    "  SELECT *,"
    "    row_number() OVER (PARTITION BY source_file, source_line ORDER BY binary, elf_address) - 1 AS block"
    "  FROM temp.armtrace_branch_coverage" ARGUMENTS " WHERE source_line IS NOT NULL"
    "), record(source_file, part, source_line, block, is_hit, text) AS ("
    "  SELECT source_file, 0, source_line, name, 0, 'FN:' || source_line || ',' || name FROM function"
    "  UNION ALL SELECT source_file, 1, source_line, name, count > 0,"
    "    'FNDA:' || count || ',' || name FROM function"
    "  UNION ALL SELECT source_file, 2, source_line, block, taken_count > 0,"
    "    printf('BRDA:%d,%d,0,%s', source_line, block, iif(outcomes, taken_count, '-')) FROM branch"
    "  UNION ALL SELECT source_file, 2, source_line, block, not_taken_count > 0,"
    "    printf('BRDA:%d,%d,1,%s', source_line, block, iif(outcomes, not_taken_count, '-')) FROM branch"
    "  UNION ALL SELECT source_file, 3, source_line, 0, count > 0, 'DA:' || source_line || ',' || count"
    "    FROM temp.armtrace_line_coverage" ARGUMENTS ") SELECT source_file, part, is_hit, text FROM record "
    "ORDER BY source_file, part, source_line, block, text";

enum { FUNCTIONS = 1, BRANCHES, LINES, PART_COUNT };

struct source_file {
    char *path;
    size_t found[PART_COUNT], hit[PART_COUNT];
};

static bool end_file(struct exporter *exporter, struct source_file *file) {
    bool is_good =
        !file->path ||
        export_print(exporter, "FNF:%zu\nFNH:%zu\nBRF:%zu\nBRH:%zu\nLF:%zu\nLH:%zu\nend_of_record\n",
                     file->found[FUNCTIONS], file->hit[FUNCTIONS], file->found[BRANCHES], file->hit[BRANCHES],
                     file->found[LINES], file->hit[LINES]);
    free(file->path);
    *file = (struct source_file){0};
    return is_good;
}

static bool print_line(struct exporter *exporter, const char *prefix, const char *text) {
    return export_print(exporter, "%s", prefix) && append_name(&exporter->text, text, ESCAPE_LINE) &&
           export_print(exporter, "\n");
}

static bool add_record(struct exporter *exporter, sqlite3_stmt *row, void *state) {
    struct source_file *file = state;
    const char *path = column_text(row, 0), *text = column_text(row, 3);
    if (!path || !text)
        return fail_memory();
    if ((!file->path || strcmp(file->path, path) != 0) &&
        !(end_file(exporter, file) && (file->path = text_copy(path)) && print_line(exporter, "SF:", path)))
        return false;
    file->found[sqlite3_column_int(row, 1)]++;
    file->hit[sqlite3_column_int(row, 1)] += (size_t)sqlite3_column_int(row, 2);
    return print_line(exporter, "", text);
}

bool write_lcov(struct exporter *exporter) {
    struct source_file file = {0};
    bool is_good =
        export_each_row(exporter, sql, add_record, &file) &&
        (file.path || fail("there is nothing to export: no AArch64 code with line information ran; "
                           "see status and debug_file in the binary table"));
    return end_file(exporter, &file) && is_good;
}
