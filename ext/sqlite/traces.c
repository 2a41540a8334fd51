#include "ext/sqlite/traces.h"

#include <limits.h>
#include <unistd.h>

enum { MAX_NAMED_BY_PATH = 8 };

static const char default_path[] = "perf.data";

// A trace, with what it takes to open it again.
struct opened_trace {
    struct trace *trace;
    struct trace_recipe recipe;
    struct arena arena;
    bool is_kept; // opened by armtrace_open or as the default, not merely named in a query
    uint64_t checked_epoch, last_use;
};

bool traces_check_unlocked(const struct traces *traces, const char *action) {
    return !traces->is_locked ||
           fail("this connection is locked to the traces that were open, so it cannot %s", action);
}

static void free_entry(struct opened_trace *entry) {
    trace_release(entry->trace);
    arena_free(&entry->arena);
    free(entry);
}

static void drop(struct traces *traces, struct opened_trace *entry) {
    struct opened_trace **at = traces->list.items;
    while (*at != entry)
        at++;
    memmove(at, at + 1, (size_t)(vector_last(&traces->list) - at) * sizeof *at);
    traces->list.count--;
    if (traces->current == entry)
        traces->current = NULL;
    free_entry(entry);
}

void traces_close_all(struct traces *traces) {
    FOR_EACH (entry, &traces->list)
        free_entry(*entry);
    vector_free(&traces->list);
}

void traces_rest_workers(struct traces *traces) {
    FOR_EACH (entry, &traces->list)
        worker_pool_rest((*entry)->trace->workers);
}

bool traces_have_glob(const struct traces *traces) {
    FOR_EACH (entry, &traces->list)
        if ((*entry)->trace->matches.is_glob)
            return true;
    return false;
}

// Empty if the folder has been removed, which harms only relative paths.
static const char *current_directory(char buffer[PATH_MAX]) {
    return getcwd(buffer, PATH_MAX) ? buffer : "";
}

static bool keep_recipe(struct opened_trace *entry, const struct trace_recipe *recipe,
                        bool search_options_only) {
    struct arena *arena = &entry->arena;
    const char **assignments = arena_allocate(arena, recipe->assignment_count * sizeof *assignments);
    size_t count = 0;
    for (size_t i = 0; assignments && i < recipe->assignment_count; i++)
        if (!search_options_only || is_search_option(recipe->assignments[i]))
            assignments[count++] = arena_text(arena, recipe->assignments[i], SIZE_MAX);
    entry->recipe =
        (struct trace_recipe){.path = arena_text(arena, recipe->path, SIZE_MAX),
                              .path_directory = arena_text(arena, recipe->path_directory, SIZE_MAX),
                              .assignments = assignments,
                              .assignment_count = count,
                              .options_directory = arena_text(arena, recipe->options_directory, SIZE_MAX)};
    return !failed();
}

static struct opened_trace *add_entry(struct traces *traces, const struct trace_recipe *recipe,
                                      bool search_options_only) {
    struct opened_trace *entry =
        traces_check_unlocked(traces, "open another") ? NEW(struct opened_trace) : NULL;
    if (!entry)
        return NULL;
    entry->checked_epoch = traces->epoch;
    entry->last_use = ++traces->uses;
    if (keep_recipe(entry, recipe, search_options_only))
        entry->trace = trace_open(&entry->recipe);
    if (entry->trace && vector_push(&traces->list, entry))
        return entry;
    free_entry(entry);
    return NULL;
}

static const char *name_of(const struct opened_trace *entry) {
    return entry->trace->options.name;
}

// A relative path that was only named in a query means the file in the folder that is current now.
static bool has_path(const struct traces *traces, const struct opened_trace *entry, const char *path) {
    char buffer[PATH_MAX];
    if (strcmp(entry->recipe.path, path) != 0)
        return false;
    return entry->is_kept || traces->is_locked || path[0] == '/' ||
           strcmp(entry->recipe.path_directory, current_directory(buffer)) == 0;
}

// By name first; by path, an unnamed trace before a named one.
static struct opened_trace *find(const struct traces *traces, const char *name) {
    struct opened_trace *by_path = NULL;
    FOR_EACH (entry, &traces->list) {
        if (name_of(*entry) && strcmp(name_of(*entry), name) == 0)
            return *entry;
        if ((!by_path || !name_of(*entry)) && has_path(traces, *entry, name))
            by_path = *entry;
    }
    return by_path;
}

static void limit_traces_named_by_path(struct traces *traces) {
    struct opened_trace *oldest = NULL;
    size_t count = 0;
    FOR_EACH (entry, &traces->list) {
        if ((*entry)->is_kept)
            continue;
        if (!oldest || (*entry)->last_use < oldest->last_use)
            oldest = *entry;
        count++;
    }
    if (count > MAX_NAMED_BY_PATH)
        drop(traces, oldest);
}

// It looks for binaries where the current trace does.
static struct opened_trace *open_named_path(struct traces *traces, const char *path) {
    char buffer[PATH_MAX];
    struct trace_recipe recipe =
        traces->current ? traces->current->recipe : (struct trace_recipe){.options_directory = ""};
    recipe.path = path;
    recipe.path_directory = current_directory(buffer);
    struct opened_trace *entry = add_entry(traces, &recipe, true);
    limit_traces_named_by_path(traces);
    return entry;
}

static struct opened_trace *current_entry(struct traces *traces) {
    if (traces->current)
        return traces->current;
    struct opened_trace *entry = find(traces, default_path);
    if (!entry && (traces->is_locked || access(default_path, F_OK) != 0))
        fail("no trace is open and there is no ./perf.data; call armtrace_open('FILE'), or pass the trace as "
             "in spe_record('FILE')");
    else if (!entry)
        entry = open_named_path(traces, default_path);
    if (entry)
        entry->is_kept = true;
    return traces->current = entry;
}

// On a locked connection a glob stays with the files that it matched.
static bool check_locked_glob(const struct traces *traces, const struct trace *trace) {
    FOR_EACH (input, &trace->inputs)
        if (!recording_is_current((*input)->recording))
            return traces_check_unlocked(traces, "match a glob again after one of its files changed");
    return true;
}

static bool refresh(const struct traces *traces, struct opened_trace *entry) {
    if (traces->is_locked && entry->trace->matches.is_glob)
        return check_locked_glob(traces, entry->trace);
    if (trace_is_current(entry->trace))
        return true;
    struct trace *fresh = failed() ? NULL : trace_open(&entry->recipe);
    if (!fresh)
        return false;
    trace_release(entry->trace);
    entry->trace = fresh;
    return true;
}

struct trace *traces_find(struct traces *traces, const char *name) {
    struct opened_trace *entry = name ? find(traces, name) : current_entry(traces);
    if (!entry && name)
        entry = open_named_path(traces, name);
    if (!entry || (entry->checked_epoch != traces->epoch && !refresh(traces, entry)))
        return NULL;
    entry->checked_epoch = traces->epoch;
    entry->last_use = ++traces->uses;
    return entry->trace;
}

// A new current trace also replaces those that borrowed the search options of the one before.
static bool is_replaced_by(const struct opened_trace *entry, const struct opened_trace *opened) {
    if (name_of(opened))
        return name_of(entry) && strcmp(name_of(entry), name_of(opened)) == 0;
    return !name_of(entry) && (!entry->is_kept || strcmp(entry->recipe.path, opened->recipe.path) == 0);
}

struct trace *traces_open(struct traces *traces, const char *path, const char *const *assignments,
                          size_t count) {
    char buffer[PATH_MAX];
    const char *directory = current_directory(buffer);
    struct trace_recipe recipe = {.path = path,
                                  .path_directory = directory,
                                  .assignments = assignments,
                                  .assignment_count = count,
                                  .options_directory = directory};
    struct opened_trace *opened = add_entry(traces, &recipe, false);
    if (!opened)
        return NULL;
    opened->is_kept = true;
    for (size_t i = traces->list.count - 1; i-- > 0;)
        if (is_replaced_by(traces->list.items[i], opened))
            drop(traces, traces->list.items[i]);
    if (!name_of(opened))
        traces->current = opened;
    return opened->trace;
}

bool traces_close(struct traces *traces, const char *name) {
    if (!traces_check_unlocked(traces, "close one"))
        return false;
    struct opened_trace *entry =
        !name && traces->current ? traces->current : find(traces, name ? name : default_path);
    if (!entry && name)
        return fail("no open trace has the name or path %s", name);
    if (!entry)
        return fail("there is no current trace to close");
    drop(traces, entry);
    return true;
}
