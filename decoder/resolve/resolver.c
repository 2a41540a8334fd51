#include "decoder/resolve/resolver.h"

#include "decoder/stream/stream.h"

struct who who_at(const struct stream *stream, int32_t cpu, int32_t pid, int32_t tid, int64_t moment,
                  struct window *valid) {
    const struct processes *processes = &stream->input->processes;
    const struct thread *thread = tid >= 0 ? thread_at(processes, tid, moment) : NULL;
    struct who who = {stream, stream->number, cpu, pid, tid, UNKNOWN_ID, tid == 0 ? "swapper" : NULL,
                      NULL,   false};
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
    return who;
}

struct place place_look_up(struct mapping_cache *cache, const struct who *who, uint64_t address,
                           struct window window) {
    if (who->is_guest)
        return (struct place){NULL, address, true};
    bool ambiguous = false;
    const struct mapping *mapping =
        mapping_at(&who->stream->input->processes, who->space, address, window, &ambiguous);
    if (mapping && window.since == window.until && mapping->born > window.until)
        mapping = NULL;
    if (mapping)
        *mapping_cache_slot(cache, address) = mapping;
    return (struct place){mapping, address, true};
}
