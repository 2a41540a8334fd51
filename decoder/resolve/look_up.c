#include "decoder/resolve/look_up.h"

// What an address meant, for as long as all the processes that had the pid agree on it.
struct consensus {
    struct found_address found;
    bool is_ambiguous;
};

static bool is_something(const struct found_address *found) {
    return found->place.mapping || found->location.binary;
}

static struct space *space_with_id(const struct input *input, int32_t id, int64_t moment) {
    const struct processes *processes = &input->processes;
    struct space *space = space_at(processes, !input->recording->has_processes ? MAX(id, 0) : id, moment);
    const struct thread *thread = space || id < 0 ? NULL : thread_at(processes, id, moment);
    return thread ? thread->space : space;
}

static void consult(struct consensus *consensus, const struct who *who, struct window window) {
    uint64_t address = consensus->found.place.pc;
    bool is_ambiguous;
    struct found_address found = {.place = place_find(who, address, window, &is_ambiguous)};
    consensus->is_ambiguous |= is_ambiguous;
    found.location = place_location(found.place);
    if (!found.location.binary)
        found.location = data_location_at(who, address, window.until);
    if (!is_something(&consensus->found))
        consensus->found = found;
    else if (is_something(&found))
        consensus->is_ambiguous |= found.location.binary != consensus->found.location.binary ||
                                   found.location.address != consensus->found.location.address;
}

// Goes back through the processes that had the id within the window.
static void look_in(struct consensus *consensus, struct input *input, int32_t id, struct cell time) {
    struct window window = {MOMENT_FIRST, MOMENT_LAST - 1};
    if (time.present && input->recording->timed)
        window = (struct window){time.value, time.value};
    const struct stream stream = {.input = input};
    struct who who = {.stream = &stream, .space = space_with_id(input, id, window.until)};
    consult(consensus, &who, window);
    while (who.space && who.space->born > window.since) {
        int64_t born = who.space->born;
        who.space = space_with_id(input, id, born - 1);
        if (!who.space || who.space->born >= born)
            return;
        consult(consensus, &who, window);
    }
}

struct found_address look_up_address(const struct trace *trace, struct cell pid, uint64_t address,
                                     struct cell time) {
    const struct found_address none = {.place = place_in(NULL, address)};
    struct consensus consensus = {.found = none};
    int32_t id = pid.present && pid.value >= 0 && pid.value <= INT32_MAX ? (int32_t)pid.value : UNKNOWN_ID;
    FOR_EACH (input, &trace->inputs)
        if (trace->inputs.count == 1 || !time.present || !(*input)->recording->timed ||
            recording_spans((*input)->recording, time.value))
            look_in(&consensus, *input, id, time);
    return consensus.is_ambiguous ? none : consensus.found;
}
