#include "decoder/process/processes.h"

// The threads that had a tid, or the spaces that had a pid, oldest first.
struct history {
    VECTOR(void *) entries;
};

static struct history *history_of(const struct map *map, int32_t id) {
    return map_get(map, (uint32_t)id);
}

static void *newest(const struct map *map, int32_t id) {
    struct history *history = history_of(map, id);
    return history && history->entries.count ? *vector_last(&history->entries) : NULL;
}

static bool add_to_history(struct processes *processes, struct map *map, int32_t id, void *entry) {
    struct history *history = history_of(map, id);
    if (!history) {
        history = ARENA_NEW(&processes->arena, struct history);
        if (!history || !map_put(map, (uint32_t)id, history))
            return false;
    }
    return vector_push(&history->entries, entry);
}

static struct space *add_space(struct processes *processes, int32_t pid, int64_t born, struct space *parent) {
    struct space *space = ARENA_NEW(&processes->arena, struct space);
    if (!space || !vector_push(&processes->spaces, space))
        return NULL;
    bool is_core = !processes->recording->has_processes;
    *space = (struct space){.pid = is_core ? UNKNOWN_ID : pid,
                            .cpu = is_core ? pid : UNKNOWN_ID,
                            .born = born,
                            .ended = MOMENT_LAST,
                            .parent = parent};
    struct space *before = newest(&processes->spaces_by_pid, pid);
    if (before)
        before->ended = MIN(before->ended, born);
    return add_to_history(processes, &processes->spaces_by_pid, pid, space) ? space : NULL;
}

static struct space *space_of(struct processes *processes, int32_t pid) {
    struct space *space = newest(&processes->spaces_by_pid, pid);
    return space ? space : add_space(processes, pid, MOMENT_FIRST, NULL);
}

static void leave(struct thread *thread, int64_t moment) {
    if (thread->exited == MOMENT_LAST) {
        thread->exited = moment;
        thread->space->live_threads--;
    }
}

static bool add_thread(struct processes *processes, struct thread fresh) {
    struct thread *before = newest(&processes->threads_by_tid, fresh.tid), *thread = before;
    fresh.space = space_of(processes, fresh.pid);
    if (!fresh.space)
        return false;
    if (before)
        leave(before, fresh.born);
    if (!before || before->born < fresh.born) {
        thread = ARENA_NEW(&processes->arena, struct thread);
        if (!thread || !vector_push(&processes->threads, thread) ||
            !add_to_history(processes, &processes->threads_by_tid, fresh.tid, thread))
            return false;
        if (before)
            before->died = fresh.born;
    }
    *thread = fresh;
    thread->died = thread->exited = MOMENT_LAST;
    fresh.space->live_threads++;
    fresh.space->ended = MOMENT_LAST;
    return true;
}

// For a thread that a record mentions without ever naming it.
static bool meet_thread(struct processes *processes, int32_t pid, int32_t tid) {
    if (pid < 0 || tid < 0 || newest(&processes->threads_by_tid, tid))
        return true;
    return add_thread(processes, (struct thread){.pid = pid,
                                                 .tid = tid,
                                                 .parent_tid = UNKNOWN_ID,
                                                 .name = tid ? NULL : "swapper",
                                                 .born = MOMENT_FIRST});
}

static bool apply_name(struct processes *processes, const struct change *change) {
    const struct thread *before = newest(&processes->threads_by_tid, change->tid);
    if (before && before->name && before->pid == change->pid && before->exited == MOMENT_LAST &&
        strcmp(before->name, change->name) == 0)
        return true;
    return add_thread(processes,
                      (struct thread){.pid = change->pid,
                                      .tid = change->tid,
                                      .parent_tid = before ? before->parent_tid : UNKNOWN_ID,
                                      .name = change->name,
                                      .born = before && !before->name ? before->born : change->moment});
}

static bool apply_fork(struct processes *processes, const struct change *change) {
    const struct thread *parent = newest(&processes->threads_by_tid, change->parent.tid);
    struct thread *known = newest(&processes->threads_by_tid, change->tid);
    // Recorders before perf 4.20 did not flag the forks that they make up, but those have no time.
    bool is_real = change->kind == CHANGE_FORK && change->moment != MOMENT_FIRST;
    if (!is_real && known && known->pid == change->pid) {
        known->parent_tid = change->parent.tid;
        return true;
    }
    if (is_real && change->pid != change->parent.pid && change->pid == change->tid) {
        struct space *inherited =
            change->parent.pid >= 0 ? newest(&processes->spaces_by_pid, change->parent.pid) : NULL;
        if (!add_space(processes, change->pid, change->moment, inherited))
            return false;
    }
    return add_thread(processes, (struct thread){.pid = change->pid,
                                                 .tid = change->tid,
                                                 .parent_tid = change->parent.tid,
                                                 .name = parent ? parent->name : NULL,
                                                 .born = change->moment});
}

static void apply_exit(struct processes *processes, const struct change *change) {
    struct thread *thread = newest(&processes->threads_by_tid, change->tid);
    if (!thread || thread->exited != MOMENT_LAST)
        return;
    leave(thread, change->moment);
    if (thread->space->live_threads == 0)
        thread->space->ended = change->moment;
}

static bool add_to_space(struct processes *processes, const struct change *change) {
    struct space *space = space_of(processes, change->pid);
    return space && vector_push(&space->changes, change);
}

static bool apply(struct processes *processes, const struct change *change) {
    if (change->kind != CHANGE_MAP && (change->pid < 0 || change->tid < 0))
        return true;
    switch (change->kind) {
    case CHANGE_MAP:
        if (change->region.memory_spaces)
            return add_to_space(processes, change);
        if (change->pid == UNKNOWN_ID &&
            (change->region.start > 0 || (change->region.file && change->region.file->given_path)))
            processes->kernel_start = MIN(processes->kernel_start, change->region.start);
        return meet_thread(processes, change->pid, change->tid) && add_to_space(processes, change);
    case CHANGE_EXEC: return apply_name(processes, change) && add_to_space(processes, change);
    case CHANGE_NAME: return apply_name(processes, change);
    case CHANGE_EXIT: apply_exit(processes, change); return true;
    default: return apply_fork(processes, change);
    }
}

bool processes_build(struct processes *processes, const struct recording *recording) {
    processes->recording = recording;
    processes->kernel_start = (uint64_t)1 << 63;
    if (!space_of(processes, UNKNOWN_ID))
        return false;
    FOR_EACH (change, &recording->changes)
        if (!apply(processes, change))
            return false;
    FOR_EACH (entry, &recording->switches)
        if (!meet_thread(processes, entry->pid, entry->tid) ||
            !meet_thread(processes, entry->other_pid, entry->other_tid))
            return false;
    return true;
}

static void free_histories(struct map *map) {
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            vector_free(&((struct history *)map->entries[i].value)->entries);
    map_free(map);
}

void processes_free(struct processes *processes) {
    FOR_EACH (space, &processes->spaces)
        space_free(*space);
    free_histories(&processes->threads_by_tid);
    free_histories(&processes->spaces_by_pid);
    vector_free(&processes->threads);
    vector_free(&processes->spaces);
    arena_free(&processes->arena);
}

const struct thread *thread_at(const struct processes *processes, int32_t tid, int64_t moment) {
    const struct history *history = history_of(&processes->threads_by_tid, tid);
    if (!history)
        return NULL;
    void *const *threads = history->entries.items;
    size_t after =
        PARTITION_POINT(i, 1, history->entries.count, ((struct thread *)threads[i])->born <= moment);
    return threads[after - 1];
}

struct space *space_at(const struct processes *processes, int32_t pid, int64_t moment) {
    const struct history *history = pid >= 0 ? history_of(&processes->spaces_by_pid, pid) : NULL;
    if (!history)
        return NULL;
    void *const *spaces = history->entries.items;
    size_t after = PARTITION_POINT(i, 1, history->entries.count, ((struct space *)spaces[i])->born <= moment);
    return spaces[after - 1];
}

struct space *only_space(const struct processes *processes) {
    return processes->spaces.count == 2 ? processes->spaces.items[1] : NULL;
}

// A thread that leaves with no successor named still owns what is traced until tracing stops.
static int32_t tid_after(const struct task_switch *entry) {
    return entry->kind == SWITCH_OUT && entry->other_tid != UNKNOWN_ID ? entry->other_tid : entry->tid;
}

static int32_t tid_before(const struct task_switch *entry) {
    return entry->kind == SWITCH_IN && entry->other_tid != UNKNOWN_ID ? entry->other_tid : entry->tid;
}

// `before` and `after` are the CPU's switches around the window's start; either may be NULL.
static int32_t tid_at_start(const struct task_switch *before, const struct task_switch *after,
                            struct window window) {
    if (!before)
        return after ? tid_before(after) : UNKNOWN_ID;
    // Nothing is traced between a thread's leaving and the next one's arrival.
    bool is_idle = before->kind == SWITCH_OUT && before->other_tid == UNKNOWN_ID;
    return is_idle && after && after->moment < window.until ? tid_after(after) : tid_after(before);
}

int32_t tid_on_cpu(const struct processes *processes, int32_t cpu, struct window window,
                   int64_t *valid_until) {
    const struct task_switch *switches = processes->recording->switches.items;
    size_t count = processes->recording->switches.count;
    size_t next = PARTITION_POINT(
        i, 0, count, switches[i].cpu < cpu || (switches[i].cpu == cpu && switches[i].moment <= window.since));
    const struct task_switch *before = next > 0 && switches[next - 1].cpu == cpu ? &switches[next - 1] : NULL;
    const struct task_switch *after = next < count && switches[next].cpu == cpu ? &switches[next] : NULL;
    *valid_until = after ? after->moment : MOMENT_LAST;
    int32_t tid = tid_at_start(before, after, window);
    for (; next < count && switches[next].cpu == cpu && switches[next].moment < window.until; next++)
        if (tid_after(&switches[next]) != tid)
            return UNKNOWN_ID;
    return tid;
}
