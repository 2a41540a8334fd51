#include "decoder/resolve/look_up.h"

// What an address meant, for as long as all the processes that had the pid agree on it.
struct consensus {
    struct found_address found;
    bool is_ambiguous;
};

static bool is_something(const struct found_address *found) {
    return found->place.mapping || found->location.binary;
}

static struct space *space_of_task(const struct input *input, int32_t id, int64_t moment) {
    const struct processes *processes = &input->processes;
    struct space *space = space_at(processes, !input->recording->has_processes ? MAX(id, 0) : id, moment);
    const struct thread *thread = space || id < 0 ? NULL : thread_at(processes, id, moment);
    return thread ? thread->space : space;
}

static void consult(struct consensus *consensus, const struct processes *processes, struct space *space,
                    struct window window) {
    uint64_t address = consensus->found.place.pc;
    struct found_address found = {
        .place = {mapping_at(processes, space, address, window, &consensus->is_ambiguous), address, true}};
    if (found.place.mapping && found.place.mapping->born > window.until)
        found.place.mapping = NULL;
    found.location = place_location(found.place);
    if (!found.location.binary)
        found.location = data_location(processes, space, address, window.until);
    if (!is_something(&consensus->found))
        consensus->found = found;
    else if (is_something(&found))
        consensus->is_ambiguous |= found.location.binary != consensus->found.location.binary ||
                                   found.location.address != consensus->found.location.address;
}

static void look_in(struct consensus *consensus, const struct input *input, int32_t id, struct cell time) {
    struct window window = time.present && input->recording->timed
                               ? (struct window){time.value, time.value}
                               : (struct window){MOMENT_FIRST, MOMENT_LAST - 1};
    struct space *space = space_of_task(input, id, window.until), *later;
    do {
        consult(consensus, &input->processes, space, window);
        later = space;
        space = later && later->born > window.since ? space_of_task(input, id, later->born - 1) : NULL;
    } while (later && space && space->born < later->born);
}

struct found_address look_up_address(const struct trace *trace, struct cell pid, uint64_t address,
                                     struct cell time) {
    const struct found_address none = {.place = {NULL, address, true}};
    struct consensus consensus = {none, false};
    int32_t id = pid.present && pid.value >= 0 && pid.value <= INT32_MAX ? (int32_t)pid.value : UNKNOWN_ID;
    FOR_EACH (input, &trace->inputs)
        if (trace->inputs.count == 1 || !time.present || !(*input)->recording->timed ||
            recording_spans((*input)->recording, time.value))
            look_in(&consensus, *input, id, time);
    return consensus.is_ambiguous ? none : consensus.found;
}
