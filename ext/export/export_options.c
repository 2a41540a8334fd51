#include "ext/export/export_options.h"

#include "ext/tables/all_tables.h"

#include <errno.h>

// The common filters come first, in their order.
enum key {
    KEY_TRACE = FILTER_COUNT,
    KEY_SOURCE,
    KEY_OUTPUT,
    KEY_EXCLUDE_PID,
    KEY_EXCLUDE_COMM,
    KEY_BY_THREAD,
    KEY_PARTIAL,
    KEY_COUNT
};

static const char *const keys[KEY_COUNT + 1] = {[FILTER_SINCE] = "since_ns",
                                                [FILTER_UNTIL] = "until_ns",
                                                [FILTER_PID] = "pid",
                                                [FILTER_TID] = "tid",
                                                [FILTER_COMM] = "comm",
                                                [FILTER_CPU] = "cpu",
                                                [FILTER_BINARY] = "binary",
                                                [FILTER_EVENT] = "event",
                                                [KEY_TRACE] = "trace",
                                                [KEY_SOURCE] = "source",
                                                [KEY_OUTPUT] = "output",
                                                [KEY_EXCLUDE_PID] = "exclude_pid",
                                                [KEY_EXCLUDE_COMM] = "exclude_comm",
                                                [KEY_BY_THREAD] = "by_thread",
                                                [KEY_PARTIAL] = "partial"};

static unsigned needed_for(int key) {
    switch (key) {
    case KEY_TRACE:
    case KEY_OUTPUT: return 0;
    case KEY_EXCLUDE_PID:
    case KEY_EXCLUDE_COMM: return TAKES_LISTS;
    case KEY_BY_THREAD: return TAKES_BY_THREAD;
    case KEY_PARTIAL: return TAKES_PARTIAL;
    default: return TAKES_FILTERS;
    }
}

static bool may_repeat(const struct format *format, int key) {
    return format->takes & TAKES_LISTS && (key == FILTER_BINARY || needed_for(key) == TAKES_LISTS);
}

// Leaves the last value of each key in `values`.
static bool check_keys(const struct format *format, const char *const *assignments, size_t count,
                       const char **values) {
    for (size_t i = 0; i < count; i++) {
        const char *value;
        int key = option_key(assignments[i], keys, &value);
        if (key < 0)
            return false;
        if (needed_for(key) & ~format->takes)
            return fail("the %s format does not take the option %s", format->name, keys[key]);
        if (values[key] && !may_repeat(format, key))
            return fail("the option %s is given twice", keys[key]);
        values[key] = value;
    }
    return true;
}

static struct cell read_integer(int key, const char *value) {
    char *end;
    errno = 0;
    long long number = strtoll(value, &end, 10);
    return WHEN((!*end && !errno) || fail("%s=%s: expected an integer", keys[key], value), integer(number));
}

static bool read_switch(int key, const char *value, bool *is_on) {
    *is_on = strcmp(value, "1") == 0;
    return *is_on || strcmp(value, "0") == 0 || fail("%s=%s: expected 0 or 1", keys[key], value);
}

// A process's name, and the part to leave it out of.
struct exclusion {
    const char *name;
    struct trace_part *part;
};

static bool exclude_if_named(void *context, const struct cell *cells) {
    enum { PID, TID, COMM };
    const struct exclusion *exclusion = context;
    bool is_main_thread = cells[PID].present && cells_are_equal(cells[PID], cells[TID]);
    return !is_main_thread || !is_called(cell_text(cells[COMM]), exclusion->name) ||
           vector_push(&exclusion->part->excluded_pids, cells[PID].value);
}

static bool exclude_named(struct trace_part *part, const char *name) {
    struct request threads;
    request_start(&threads, part->trace, &thread_table);
    return select_each(&threads, (const char *[]){"pid", "tid", "comm", NULL}, exclude_if_named,
                       &(struct exclusion){.name = name, .part = part});
}

static bool add_binary(struct exporter *exporter, const char *name) {
    struct trace_part *part = &exporter->part;
    part->filters[FILTER_BINARY] = text(name);
    return vector_push(&exporter->binary_names, name) &&
           add_binaries_named(part->trace, name, &part->binaries);
}

static bool apply(struct exporter *exporter, int key, const char *value) {
    struct trace_part *part = &exporter->part;
    switch (key) {
    case FILTER_BINARY: return add_binary(exporter, value);
    case KEY_EXCLUDE_PID:
        return vector_push(&part->excluded_pids, read_integer(key, value).value) && !failed();
    case KEY_EXCLUDE_COMM: return exclude_named(part, value);
    case KEY_BY_THREAD: return read_switch(key, value, &exporter->by_thread);
    case KEY_PARTIAL: return read_switch(key, value, &exporter->allows_partial);
    default:
        if (key < FILTER_COUNT)
            part->filters[key] =
                common_filters[key].type == COLUMN_TEXT ? text(value) : read_integer(key, value);
        return !failed();
    }
}

static bool choose_source(struct trace_part *part, const struct format *format, const char *key) {
    if (!(format->takes & TAKES_FILTERS))
        return true;
    if (format->only_source && key && strcmp(format->only_source, key) != 0)
        return fail("the %s format needs source=%s", format->name, format->only_source);
    part->source = trace_choose_source(part->trace, key ? key : format->only_source);
    return part->source;
}

bool export_read_options(struct exporter *exporter, const struct format *format,
                         const char *const *assignments, size_t count) {
    const char *values[KEY_COUNT] = {0};
    if (!check_keys(format, assignments, count, values))
        return false;
    exporter->trace_name = values[KEY_TRACE];
    exporter->output = values[KEY_OUTPUT];
    struct trace *trace = exporter->host->find_trace(exporter->host, exporter->trace_name);
    if (!trace)
        return false;
    exporter->part.trace = trace_retain(trace);

    for (size_t i = 0; i < count; i++) {
        const char *value;
        int key = option_key(assignments[i], keys, &value);
        if (!apply(exporter, key, value))
            return false;
    }
    return choose_source(&exporter->part, format, values[KEY_SOURCE]);
}
