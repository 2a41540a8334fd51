// The traces of a connection: opened by armtrace_open or by naming a path, and reopened when their files
// change.
#include "ext/sqlite/session.h"

#include <unistd.h>

enum { MAX_IMPLICIT_TRACES = 8 };
#define MAX_SLOTS ((uint64_t)1 << 31)

static const char default_path[] = "perf.data";

bool session_check_unlocked(const struct session *session, const char *action) {
    return !session->is_locked ||
           fail("this connection is locked to the traces that were open, so it cannot %s", action);
}

static void drop(struct session *session, struct opened_trace *entry) {
    trace_release(entry->trace);
    entry->trace = NULL;
    if (session->current == entry)
        session->current = NULL;
}

static void free_entry(struct opened_trace *entry) {
    trace_release(entry->trace);
    vector_free(&entry->assignments);
    arena_free(&entry->arena);
    free(entry);
}

void session_close_all(struct session *session) {
    FOR_EACH (entry, &session->traces)
        free_entry(*entry);
    vector_free(&session->traces);
}

// A path that is opened again keeps its ids; every other trace gets ids of its own.
static bool assign_slots(struct session *session, struct opened_trace *entry, struct trace *trace) {
    if (trace->slot_count > entry->slot_count) {
        if (entry->slot_count == 0 || entry->first_slot + entry->slot_count != session->next_slot)
            entry->first_slot = session->next_slot;
        if (entry->first_slot + trace->slot_count > MAX_SLOTS)
            return fail("this connection has run out of ids for traces; open a new one");
        entry->slot_count = trace->slot_count;
        session->next_slot = entry->first_slot + entry->slot_count;
    }
    trace_number_from(trace, entry->first_slot);
    return true;
}

static bool install(struct session *session, struct opened_trace *entry, struct trace *trace) {
    if (!trace || !assign_slots(session, entry, trace)) {
        trace_release(trace);
        return false;
    }
    trace_release(entry->trace);
    entry->trace = trace;
    entry->checked_epoch = session->epoch;
    return true;
}

static struct opened_trace *unused_entry_for(struct session *session, const char *path) {
    FOR_EACH (entry, &session->traces)
        if (!(*entry)->trace && strcmp((*entry)->path, path) == 0)
            return *entry;
    struct opened_trace *entry = NEW(struct opened_trace);
    if (entry && (entry->path = arena_text(&entry->arena, path, SIZE_MAX)) &&
        vector_push(&session->traces, entry))
        return entry;
    if (entry)
        free_entry(entry);
    return NULL;
}

static bool has_name(const struct opened_trace *entry, const char *name) {
    return entry->trace && entry->trace->options.name && strcmp(entry->trace->options.name, name) == 0;
}

// By name first; by path, an unnamed trace before a named one.
static struct opened_trace *find(const struct session *session, const char *name) {
    struct opened_trace *by_path = NULL;
    FOR_EACH (entry, &session->traces) {
        if (has_name(*entry, name))
            return *entry;
        if ((*entry)->trace && strcmp((*entry)->path, name) == 0 &&
            (!by_path || !(*entry)->trace->options.name))
            by_path = *entry;
    }
    return by_path;
}

static void limit_implicit_traces(struct session *session) {
    struct opened_trace *oldest = NULL;
    size_t count = 0;
    FOR_EACH (entry, &session->traces)
        if ((*entry)->trace && !(*entry)->is_explicit) {
            oldest = !oldest || (*entry)->last_use < oldest->last_use ? *entry : oldest;
            count++;
        }
    if (count >= MAX_IMPLICIT_TRACES)
        drop(session, oldest);
}

static struct opened_trace *open_implicitly(struct session *session, const char *path) {
    if (!session_check_unlocked(session, "open another"))
        return NULL;
    limit_implicit_traces(session);
    struct trace *trace = trace_open(path, NULL, 0);
    struct opened_trace *entry = trace ? unused_entry_for(session, path) : NULL;
    if (!entry) {
        trace_release(trace);
        return NULL;
    }
    entry->is_explicit = false;
    entry->assignments.count = 0;
    return install(session, entry, trace) ? entry : NULL;
}

// A relative path that was only named, not opened, follows the working directory.
static bool is_current(const struct opened_trace *entry) {
    const struct recording *first = entry->trace->inputs.items[0]->recording;
    struct stat now;
    if (!entry->is_explicit && first->files.items[0]->path && stat(entry->path, &now) == 0 &&
        S_ISREG(now.st_mode) && first->container != CONTAINER_SNAPSHOT &&
        now.st_ino != first->files.items[0]->identity.st_ino)
        return false;
    return trace_is_current(entry->trace) && binaries_are_sound(&entry->trace->binaries);
}

// On a locked connection a glob stays with the files that it matched.
static bool refresh(struct session *session, struct opened_trace *entry) {
    if (session->is_locked && entry->trace->is_glob) {
        FOR_EACH (input, &entry->trace->inputs)
            if (!recording_is_current((*input)->recording))
                return session_check_unlocked(session, "match a glob again after one of its files changed");
        return true;
    }
    return is_current(entry) ||
           install(session, entry,
                   trace_open(entry->path, entry->assignments.items, entry->assignments.count));
}

struct trace *session_trace(struct session *session, const char *name) {
    struct opened_trace *entry =
        !name && session->current ? session->current : find(session, name ? name : default_path);
    if (!entry && !name && (session->is_locked || access(default_path, F_OK) != 0))
        fail("no trace is open and there is no ./perf.data; call armtrace_open('FILE'), or pass the trace as "
             "in spe_record('FILE')");
    else if (!entry)
        entry = open_implicitly(session, name ? name : default_path);
    if (!entry)
        return NULL;
    entry->last_use = ++session->uses;
    if (entry->checked_epoch != session->epoch && !refresh(session, entry))
        return NULL;
    entry->checked_epoch = session->epoch;
    return entry->trace;
}

static bool keep_assignments(struct opened_trace *entry, const char *const *assignments, size_t count) {
    entry->assignments.count = 0;
    for (size_t i = 0; i < count; i++) {
        const char *copy = arena_text(&entry->arena, assignments[i], SIZE_MAX);
        if (!copy || !vector_push(&entry->assignments, copy))
            return false;
    }
    return true;
}

struct trace *session_open(struct session *session, const char *path, const char *const *assignments,
                           size_t count) {
    struct trace *trace =
        session_check_unlocked(session, "open another") ? trace_open(path, assignments, count) : NULL;
    if (!trace)
        return NULL;
    const char *name = trace->options.name;
    FOR_EACH (entry, &session->traces)
        if (name ? has_name(*entry, name)
                 : (*entry)->trace && !(*entry)->trace->options.name && strcmp((*entry)->path, path) == 0)
            drop(session, *entry);
    struct opened_trace *entry = unused_entry_for(session, path);
    if (!entry || !keep_assignments(entry, assignments, count)) {
        trace_release(trace);
        return NULL;
    }
    if (!install(session, entry, trace))
        return NULL;
    entry->is_explicit = true;
    if (!name)
        session->current = entry;
    return trace;
}

bool session_close(struct session *session, const char *name) {
    struct opened_trace *entry = name               ? find(session, name)
                                 : session->current ? session->current
                                                    : find(session, default_path);
    if (!session_check_unlocked(session, "close one"))
        return false;
    if (!entry)
        return name ? fail("no open trace has the name or path %s", name)
                    : fail("there is no current trace to close");
    drop(session, entry);
    return true;
}
