#include "ext/tables/look_up.h"

static struct found_address look_in(const struct input *input, int32_t pid, uint64_t address,
                                    struct cell time) {
    const struct processes *processes = &input->processes;
    bool has_time = time.present && input->recording->timed, ambiguous = false;
    struct window window =
        has_time ? (struct window){time.value, time.value} : (struct window){MOMENT_FIRST, MOMENT_LAST - 1};
    struct space *space = space_at(
        processes, input->recording->container == CONTAINER_SNAPSHOT ? MAX(pid, 0) : pid, window.until);
    const struct thread *thread = space || pid < 0 ? NULL : thread_at(processes, pid, window.until);
    space = thread ? thread->space : space;
    struct found_address found = {
        .place = {mapping_at(processes, space, address, window, &ambiguous), address, true}};
    if (found.place.mapping && found.place.mapping->born > window.until)
        found.place.mapping = NULL;
    found.location = place_location(found.place);
    if (!found.location.binary && !ambiguous)
        found.location = data_location(processes, space, address, window.until);
    return found;
}

struct found_address look_up_address(const struct trace *trace, struct cell pid, uint64_t address,
                                     struct cell time) {
    struct found_address none = {.place = {NULL, address, true}}, only = none;
    int32_t id = pid.present && pid.value >= 0 && pid.value <= INT32_MAX ? (int32_t)pid.value : UNKNOWN_ID;
    FOR_EACH (input, &trace->inputs) {
        if (trace->inputs.count > 1 && time.present && (*input)->recording->timed &&
            !recording_spans((*input)->recording, time.value))
            continue;
        struct found_address found = look_in(*input, id, address, time);
        if (!found.place.mapping && !found.location.binary)
            continue;
        // Recordings of one glob can give a pid to different processes.
        if (only.place.mapping || only.location.binary)
            return memcmp(&only.location, &found.location, sizeof found.location) == 0 ? only : none;
        only = found;
    }
    return only;
}
