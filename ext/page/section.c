#include "ext/page/section.h"

#include "ext/page/json.h"
#include "ext/tables/all_tables.h"

#include <ctype.h>
#include <inttypes.h>

// A section's SQL as it is being written.
struct statement {
    byte_vector text;
    bool is_shown; // for the reader, rather than to be run
    bool has_condition;
};

// In SQL that is run, an @ would be taken for one of the reports' marks.
static void append_literal(struct statement *sql, const char *text) {
    bytes_format(&sql->text, "'");
    for (; *text; text++) {
        if (*text == '\'')
            bytes_format(&sql->text, "''");
        else if (*text == '@' && !sql->is_shown)
            bytes_format(&sql->text, "@' || '");
        else
            bytes_append(&sql->text, text, 1);
    }
    bytes_format(&sql->text, "'");
}

static void start_condition(struct statement *sql, const char *start) {
    bytes_format(&sql->text, "%s %s", sql->has_condition ? " AND" : "\nWHERE", start);
    sql->has_condition = true;
}

static void append_comparison(struct statement *sql, const char *column, const char *comparison,
                              enum column_type type, struct cell value) {
    if (!value.present)
        return;
    start_condition(sql, column);
    bytes_format(&sql->text, " %s ", comparison);
    if (type == COLUMN_TEXT)
        append_literal(sql, cell_text(value));
    else
        bytes_format(&sql->text, "%" PRId64, value.value);
}

static void append_binaries(struct statement *sql, const path_vector *paths) {
    start_condition(sql, "binary IN ");
    FOR_EACH (path, paths) {
        bytes_format(&sql->text, path == paths->items ? "(" : ", ");
        append_literal(sql, (const char *)*path);
    }
    bytes_format(&sql->text, ")");
}

static void append_symbols(struct statement *sql, const char *const *symbols) {
    start_condition(sql, "symbol IN ");
    for (size_t i = 0; symbols[i]; i++) {
        bytes_format(&sql->text, i == 0 ? "(" : ", ");
        append_literal(sql, symbols[i]);
    }
    bytes_format(&sql->text, ")");
}

// What is run names its tables so that none of the user's can hide them.
static void append_select(struct statement *sql, const struct section *section) {
    const char *prefix = sql->is_shown ? "" : "temp.armtrace_";
    bytes_format(&sql->text, "SELECT ");
    for (const char *at = section->columns; *at; at++) {
        if (*at == *TABLE_MARK)
            bytes_format(&sql->text, "%s", prefix);
        else
            bytes_append(&sql->text, at, 1);
    }
    bytes_format(&sql->text, "\nFROM %s%s", prefix, section->from);
    if (section->alias)
        bytes_format(&sql->text, " AS %s", section->alias);
}

static void append_filter(struct statement *sql, const struct section *section, const struct trace_part *part,
                          enum common_filter filter) {
    const struct common_filter_form *form = &common_filters[filter];
    struct cell value = part->filters[filter];
    if (section->filters == UNFILTERED || !value.present)
        return;
    const struct table *table = section->filters == FILTERED_TABLE ? table_named(section->from) : NULL;
    if (!table || table_column_named(table, form->parameter) >= 0)
        append_comparison(sql, form->parameter, "=", form->type, value);
    else if (filter == FILTER_BINARY)
        append_binaries(sql, &part->binaries);
    else
        append_comparison(sql, form->column, form->comparison, form->type, value);
}

// The caller frees the result.
static char *compose(const struct exporter *exporter, const struct section *section, bool is_shown) {
    const struct trace_part *part = &exporter->part;
    struct statement sql = {.is_shown = is_shown};
    append_select(&sql, section);
    append_comparison(&sql, "trace", "=", COLUMN_TEXT, text(exporter->trace_name));
    append_comparison(&sql, section->key, "=", COLUMN_TEXT, text(section->value));
    if (section->filters == SOURCED_REPORT && part->source != trace_choose_source(part->trace, NULL))
        append_comparison(&sql, "source", "=", COLUMN_TEXT, text(source_key(part->source)));
    for (enum common_filter filter = 0; filter < FILTER_COUNT; filter++)
        append_filter(&sql, section, part, filter);
    if (section->symbols)
        append_symbols(&sql, section->symbols);
    if (section->condition)
        start_condition(&sql, section->condition);
    bytes_format(&sql.text, "%s%s;", section->ending ? "\n" : "", section->ending ? section->ending : "");
    if (failed())
        vector_free(&sql.text);
    return (char *)sql.text.items;
}

static void write_member(byte_vector *json, const char *name, const char *value) {
    json_separate(json);
    bytes_format(json, "\"%s\":", name);
    json_text(json, value);
}

bool section_start(struct exporter *exporter, const struct section *section) {
    byte_vector *json = &exporter->text;
    char *sql = compose(exporter, section, true);
    if (!sql)
        return false;
    bytes_format(json, "{");
    write_member(json, "view", section->view);
    write_member(json, "title", section->title);
    write_member(json, "note", section->note);
    bytes_format(json, ",\"sql\":");
    json_whole_text(json, sql);
    free(sql);
    return !failed();
}

bool section_finish(struct exporter *exporter) {
    struct error error = {0};
    if (failed())
        error_take(&error);
    if (error.kind == ERROR_GENERAL)
        write_member(&exporter->text, "error", error.message);
    else if (error.kind != ERROR_NONE)
        return fail_with(&error);
    return !failed() && export_print(exporter, "},\n");
}

// The rows of a section, as they come.
struct row_writer {
    byte_vector names, rows;
    sql_row_visitor *visit;
    void *state;
};

// SQLite prints an infinite number as a word.
static bool is_json_number(const struct sql_value *value) {
    bool is_number = value->type == SQL_INTEGER || value->type == SQL_REAL;
    return is_number && isdigit((unsigned char)value->text[*value->text == '-']);
}

static void write_value(byte_vector *json, const struct sql_value *value) {
    json_separate(json);
    if (is_json_number(value))
        bytes_format(json, "%s", value->text);
    else if (value->text && strcmp(value->name, "symbol") == 0)
        json_function(json, value->text);
    else
        json_text(json, value->text);
}

static bool write_row(struct exporter *exporter, const struct sql_value *values, size_t count, void *state) {
    struct row_writer *writer = state;
    for (size_t i = 0; !writer->rows.count && i < count; i++) {
        json_separate(&writer->names);
        json_text(&writer->names, values[i].name);
    }
    json_separate(&writer->rows);
    bytes_format(&writer->rows, "[");
    for (size_t i = 0; i < count; i++)
        write_value(&writer->rows, &values[i]);
    bytes_format(&writer->rows, "]");
    return !failed() && (!writer->visit || writer->visit(exporter, values, count, writer->state));
}

static void write_rows(struct exporter *exporter, const char *sql, struct row_writer *writer) {
    if (!export_each_row(exporter, sql, write_row, writer))
        return;
    bool has_rows = writer->rows.count > 0;
    bytes_format(&exporter->text, ",\"columns\":[%s],\"rows\":[%s]",
                 has_rows ? (char *)writer->names.items : "", has_rows ? (char *)writer->rows.items : "");
}

bool section_write(struct exporter *exporter, const struct section *section, sql_row_visitor *visit,
                   void *state) {
    char *sql = compose(exporter, section, false);
    if (!sql || !section_start(exporter, section)) {
        free(sql);
        return false;
    }
    struct row_writer writer = {.visit = visit, .state = state};
    write_rows(exporter, sql, &writer);
    vector_free(&writer.names);
    vector_free(&writer.rows);
    free(sql);
    return section_finish(exporter);
}
