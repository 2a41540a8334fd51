#include "ext/query/common_filter.h"

#include <fnmatch.h>

const struct common_filter_form common_filters[FILTER_COUNT] = {
    [FILTER_SINCE] = {"since_ns", "time_ns", ">=", COLUMN_INTEGER},
    [FILTER_UNTIL] = {"until_ns", "time_ns", "<", COLUMN_INTEGER},
    [FILTER_PID] = {"only_pid", "pid", "=", COLUMN_INTEGER},
    [FILTER_TID] = {"only_tid", "tid", "=", COLUMN_INTEGER},
    [FILTER_COMM] = {"only_comm", "comm", "=", COLUMN_TEXT},
    [FILTER_CPU] = {"only_cpu", "cpu", "=", COLUMN_INTEGER},
    [FILTER_BINARY] = {"only_binary", "binary", "IN", COLUMN_TEXT},
    [FILTER_EVENT] = {"only_event", "event", "=", COLUMN_TEXT},
};

bool is_called(const char *text, const char *name) {
    return text && (strcmp(text, name) == 0 || (strchr(name, '*') && fnmatch(name, text, 0) == 0));
}

bool file_is_called(const struct mapped_file *file, const char *name) {
    return is_called(file->path, name) || is_called(path_base_name(file->path), name) ||
           is_called(file->build_id_text, name);
}

static bool is_chosen(const struct mapped_file *file, const char *name, const struct map *build_ids) {
    bool is_copy = file->build_id_text && map_number(build_ids, hash_text(file->build_id_text));
    return is_copy || file_is_called(file, name);
}

bool add_binaries_named(const struct trace *trace, const char *name, path_vector *paths) {
    struct map build_ids = {0};
    FOR_EACH (binary, &trace->binaries.list)
        if ((*binary)->file->build_id_text && file_is_called((*binary)->file, name))
            map_put_number(&build_ids, hash_text((*binary)->file->build_id_text), 1);
    size_t before = paths->count;
    FOR_EACH (input, &trace->inputs)
        FOR_EACH (file, &(*input)->recording->mapped_files)
            if ((*file)->executable && is_chosen(*file, name, &build_ids))
                vector_push(paths, (intptr_t)(*file)->path);
    map_free(&build_ids);
    return !failed() && (paths->count > before ||
                         fail("%s has no such binary as %s; see the binary table", trace->path, name));
}

const char *filtered_column(const struct table *table, enum common_filter filter) {
    const char *name = common_filters[filter].column;
    if (table_column_named(table, name) >= 0)
        return name;
    bool is_of_branches = filter == FILTER_BINARY && table_column_named(table, "from_binary") >= 0;
    return is_of_branches ? "from_binary" : NULL;
}

static bool request_filter(struct request *request, enum common_filter filter, struct cell value) {
    const struct common_filter_form *form = &common_filters[filter];
    if (!value.present)
        return true;
    if (table_column_named(request->table, form->parameter) >= 0)
        return request_equal(request, form->parameter, value);
    if (!filtered_column(request->table, filter))
        return fail("%s cannot be chosen by %s", request->table->source->name, form->column);
    return request_equal(request, form->column, value);
}

bool request_part_of_any_binary(struct request *request, const struct trace_part *part,
                                const struct table *table) {
    request_start(request, part->trace, table);
    for (enum common_filter filter = FILTER_PID; filter < FILTER_COUNT; filter++)
        if (filter != FILTER_BINARY && !request_filter(request, filter, part->filters[filter]))
            return false;
    return request_window(request, part->filters[FILTER_SINCE], part->filters[FILTER_UNTIL]) &&
           request_except(request, "pid", part->excluded_pids.items, part->excluded_pids.count);
}

bool request_part(struct request *request, const struct trace_part *part, const struct table *table) {
    if (!request_part_of_any_binary(request, part, table))
        return false;
    return !part->binaries.count || request_among(request, filtered_column(table, FILTER_BINARY),
                                                  part->binaries.items, part->binaries.count);
}

bool trace_part_from_parameters(struct trace_part *part, const struct request *request) {
    *part = (struct trace_part){.trace = request->trace};
    for (enum common_filter filter = 0; filter < FILTER_COUNT; filter++)
        part->filters[filter] = request_parameter(request, common_filters[filter].parameter);
    const char *binary = cell_text(part->filters[FILTER_BINARY]);
    if (binary && !add_binaries_named(part->trace, binary, &part->binaries))
        return false;
    part->source = trace_choose_source(part->trace, cell_text(request_parameter(request, "source")));
    return part->source;
}

void trace_part_free(struct trace_part *part) {
    vector_free(&part->binaries);
    vector_free(&part->excluded_pids);
}
