#include "decoder/resolve/resolver.h"

#include "decoder/stream/stream.h"

struct who who_at(const struct stream *stream, int32_t cpu, int32_t pid, int32_t tid, int64_t moment,
                  struct window *valid) {
    const struct processes *processes = &stream->input->processes;
    const struct thread *thread = tid >= 0 ? thread_at(processes, tid, moment) : NULL;
    struct who who = {.stream = stream,
                      .stream_number = stream->number,
                      .cpu = cpu,
                      .pid = pid,
                      .tid = tid,
                      .el = UNKNOWN_ID,
                      .comm = tid == 0 ? "swapper" : NULL};
    if (thread && valid) {
        valid->since = MAX(valid->since, MIN(thread->born, moment));
        valid->until = MIN(valid->until, thread->died - 1);
    }
    if (thread && (pid == UNKNOWN_ID || pid == thread->pid)) {
        who.pid = thread->pid;
        who.comm = thread->name;
        who.space = thread->space;
    } else if (tid == UNKNOWN_ID && pid == UNKNOWN_ID) {
        who.space = only_space(processes);
        who.pid = who.space ? who.space->pid : UNKNOWN_ID;
    } else {
        who.pid = tid == 0 ? 0 : pid;
        who.space = space_at(processes, pid, moment);
    }
    if (!processes->recording->has_processes && cpu != UNKNOWN_ID)
        who.space = space_at(processes, cpu, MOMENT_FIRST);
    return who;
}

static struct space *kernel_space_with(const struct who *who, uint64_t address) {
    const struct processes *processes = &who->stream->input->processes;
    return address >= processes->kernel_start ? processes->spaces.items[0] : NULL;
}

static const struct mapping *find_mapping(const struct who *who, uint64_t address, struct window window,
                                          bool *is_ambiguous) {
    if (!who->stream->input->recording->has_processes)
        return space_find_dump(who->space, address, who->memory_spaces ? who->memory_spaces : SPACE_ANY);
    if (who->is_guest)
        return NULL;
    const struct mapping *found = space_find(kernel_space_with(who, address), address, window, is_ambiguous);
    if (!found && !*is_ambiguous)
        found = space_find(who->space, address, window, is_ambiguous);
    bool is_too_late = found && window.since == window.until && found->born > window.until;
    return is_too_late ? NULL : found;
}

struct place place_find(const struct who *who, uint64_t address, struct window window, bool *is_ambiguous) {
    *is_ambiguous = false;
    return place_in(find_mapping(who, address, window, is_ambiguous), address);
}

struct place place_look_up(struct mapping_cache *cache, const struct who *who, uint64_t address,
                           struct window window) {
    bool is_ambiguous;
    struct place place = place_find(who, address, window, &is_ambiguous);
    if (place.mapping && !place.mapping->region.memory_spaces) // which dump it is depends on who asks
        *mapping_cache_slot(cache, address) = place.mapping;
    return place;
}

size_t place_candidates(const struct who *who, uint64_t address, struct window window,
                        const struct mapping **candidates, size_t capacity) {
    if (who->is_guest)
        return 0;
    struct space *space = kernel_space_with(who, address);
    if (!space_next_mapping(space, address, window.since))
        space = who->space;
    size_t count = 0;
    const struct mapping *mapping = space_next_mapping(space, address, window.since);
    while (mapping && mapping->born <= window.until) {
        bool is_code = mapping->region.permissions & PERMISSION_EXECUTE;
        if (is_code && count < capacity)
            candidates[count] = mapping;
        count += is_code;
        mapping = mapping->died < MOMENT_LAST ? space_next_mapping(space, address, mapping->died) : NULL;
    }
    return count;
}

struct location data_location_at(const struct who *who, uint64_t address, int64_t moment) {
    if (who->is_guest)
        return (struct location){0};
    return data_location(&who->stream->input->processes, who->space, address, moment);
}
