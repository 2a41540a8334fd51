#include "ext/sqlite/report_text.h"

#include "ext/sqlite/api.h"
#include "ext/tables/all_tables.h"
#include "ext/tables/report.h"

#include <stdio.h>

// What a list of filters is for: a table or a report, and what the SQL calls it.
struct target {
    const struct table *table;
    const struct report *report;
    char prefix[34]; // its alias and a dot, if it has one
};

static void append_value(sqlite3_str *text, enum column_type type, struct cell value) {
    if (type == COLUMN_TEXT)
        sqlite3_str_appendf(text, "%Q", cell_text(value));
    else
        sqlite3_str_appendf(text, "%lld", (long long)value.value);
}

static void append_paths(sqlite3_str *text, const struct trace *trace, const char *name) {
    path_vector paths = {0};
    add_binaries_named(trace, name, &paths);
    FOR_EACH (path, &paths)
        sqlite3_str_appendf(text, "%s%Q", path == paths.items ? "(" : ", ", (const char *)*path);
    sqlite3_str_appendall(text, ")");
    vector_free(&paths);
}

static bool has_parameter(const struct target *target, const char *name) {
    return target->report ? report_parameter_named(target->report, name) >= 0
                          : table_column_named(target->table, name) >= 0;
}

// Where the target has nothing that the filter could test, no row has the value.
static void append_filter(sqlite3_str *text, const struct target *target,
                          const struct report_context *context, enum common_filter filter) {
    const struct common_filter_form *form = &common_filters[filter];
    struct cell value = context->filters[filter];
    if (has_parameter(target, form->parameter)) {
        sqlite3_str_appendf(text, " AND %s%s = ", target->prefix, form->parameter);
        append_value(text, form->type, value);
        return;
    }
    const char *column = target->table ? filtered_column(target->table, filter) : NULL;
    if (!column) {
        sqlite3_str_appendall(text, " AND 0");
        return;
    }
    sqlite3_str_appendf(text, " AND %s%s %s ", target->prefix, column, form->comparison);
    if (filter == FILTER_BINARY)
        append_paths(text, context->trace, cell_text(value));
    else
        append_value(text, form->type, value);
}

// `arguments` are "NAME)" or "NAME ALIAS)". Returns what follows them.
static const char *append_filters(sqlite3_str *text, const char *arguments,
                                  const struct report_context *context) {
    char name[64] = "", alias[32] = "";
    sscanf(arguments, "%63[a-z_] %31[a-z_]", name, alias);
    struct target target = {.table = table_named(name), .report = report_named(name)};
    snprintf(target.prefix, sizeof target.prefix, "%s%s", alias, *alias ? "." : "");
    if (!target.table && !target.report)
        fail("a report filters %s, which is no table or report", name);
    sqlite3_str_appendall(text, "1");
    for (enum common_filter filter = 0; filter < FILTER_COUNT && !failed(); filter++)
        if (context->filters[filter].present)
            append_filter(text, &target, context, filter);
    return arguments + strcspn(arguments, ")") + 1;
}

// Returns what follows the mark.
static const char *append_mark(sqlite3_str *text, const char *mark, const struct report_context *context) {
    static const struct {
        const char *mark, *at_one_period, *at_several;
    } words[] = {{"@spe_weight", "samples", "operations"},
                 {"@spe_unit", "'samples'", "'operations'"},
                 {"@spe_count", "samples", "estimate"},
                 {"@spe_latency", "total_latency", "estimated_latency"}};
    if (starts_with(mark, "@filters("))
        return append_filters(text, mark + strlen("@filters("), context);
    if (starts_with(mark, "@has_samples")) {
        sqlite3_str_appendall(text, trace_holds(context->trace, sources[SOURCE_SAMPLES]) ? "1" : "0");
        return mark + strlen("@has_samples");
    }
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (starts_with(mark, words[i].mark)) {
            sqlite3_str_appendall(text, trace_periods_differ(context->trace) ? words[i].at_several
                                                                             : words[i].at_one_period);
            return mark + strlen(words[i].mark);
        }
    sqlite3_str_appendall(text, "@");
    return mark + 1;
}

char *expand_report_text(const char *sql, const struct report_context *context) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    while (*sql) {
        size_t length = strcspn(sql, "@");
        sqlite3_str_append(text, sql, (int)length);
        sql = sql[length] ? append_mark(text, sql + length, context) : sql + length;
    }
    char *expanded = sqlite3_str_finish(text);
    if (!expanded)
        fail_memory();
    if (!failed())
        return expanded;
    sqlite3_free(expanded);
    return NULL;
}
