#include "decoder/etm/call_events.h"

#include "decoder/resolve/frame_names.h"

enum { CACHE_BITS = 11 };

typedef VECTOR(uint32_t) row_vector;

// What was found at an address.
struct cached_function {
    uint32_t address, link;
    const struct function *function;
};

// A piece's branches while they become events.
struct finder {
    struct flow *flow;
    const struct step *branches;
    size_t first, end;
    uint32_t position; // just after the last event
    uint32_t turns;
    struct cached_function cache[1 << CACHE_BITS];
};

struct function function_at(struct place place) {
    struct function function = {.frame = frame_of_place(place)};
    struct location location = place_location(place);
    const struct symbol *symbol = location_symbol(location);
    if (!symbol)
        return function;
    function.start = place.pc - (location.address - symbol->address);
    function.size = symbol->end - symbol->address;
    if (function.start == place.pc) {
        function.is_cold_part = strstr(symbol->mangled_name, ".cold") != NULL;
        function.starts_program = strcmp(symbol->mangled_name, "_start") == 0;
    }
    return function;
}

static bool starts_function(struct place place) {
    struct location location = place_location(place);
    const struct symbol *symbol = location_symbol(location);
    return symbol && symbol->address == location.address;
}

static inline struct cached_function *cached_target(struct finder *finder, const struct step *branch) {
    return &finder->cache[(branch->to * 0x9e3779b1U) >> (32 - CACHE_BITS)];
}

// One more than the link's number, so that an empty entry matches nothing.
static inline uint32_t link_key(const struct step *branch) {
    return (branch->link_and_flags >> STEP_LINK_SHIFT) + 1;
}

// An entry without a function says only that none starts there.
static const struct function *function_at_target(struct finder *finder, const struct step *branch) {
    struct cached_function *cached = cached_target(finder, branch);
    if (cached->address == branch->to && cached->link == link_key(branch) && cached->function)
        return cached->function;
    struct function *function = ARENA_NEW(&finder->flow->arena, struct function);
    if (function)
        *function = function_at(branch_to(finder->flow, branch));
    *cached = (struct cached_function){.address = branch->to, .link = link_key(branch), .function = function};
    return function;
}

static inline bool goes_to_function_start(struct finder *finder, const struct step *branch) {
    struct cached_function *cached = cached_target(finder, branch);
    if (cached->address == branch->to && cached->link == link_key(branch))
        return cached->function && (uint32_t)cached->function->start == branch->to;
    if (starts_function(branch_to(finder->flow, branch)))
        return function_at_target(finder, branch) != NULL;
    *cached = (struct cached_function){.address = branch->to, .link = link_key(branch)};
    return false;
}

static inline bool is_same_turn(const struct flow *flow, const struct step *before,
                                const struct step *after) {
    if (step_kind(after) == KIND_GAP)
        return false;
    if (before->link_and_flags >> STEP_LINK_SHIFT == after->link_and_flags >> STEP_LINK_SHIFT)
        return true;
    const struct link *link = step_link(flow, before);
    const struct code_view *view = step_kind(before) == KIND_GAP ? link->to : link->from;
    return view->who.tid == step_link(flow, after)->from->who.tid;
}

static inline bool starts_turn(const struct finder *finder, size_t row) {
    return row == finder->first ||
           !is_same_turn(finder->flow, &finder->branches[row - 1], &finder->branches[row]);
}

static inline bool ends_turn(const struct finder *finder, size_t row) {
    return row + 1 == finder->end || starts_turn(finder, row + 1);
}

static inline void add_event(struct finder *finder, const struct step *branch, enum call_event_kind kind,
                             bool is_new_turn) {
    struct flow *flow = finder->flow;
    struct call_event *event = &flow->events.items[flow->events.count++];
    bool needs_function =
        kind != EVENT_RETURN && kind != EVENT_LEAVE && !(branch->link_and_flags & BRANCH_NO_TO);
    finder->turns += is_new_turn;
    *event = (struct call_event){.branch = *branch,
                                 .function = needs_function ? function_at_target(finder, branch) : NULL,
                                 .instructions = branch->position + (step_kind(branch) < KIND_EXCEPTION) -
                                                 MIN(finder->position, branch->position),
                                 .kind = kind & 15,
                                 .turn = is_new_turn ? finder->turns & 0xfffffff : 0};
    finder->position = branch->position + 1;
    bool is_exact;
    flow_time(flow, branch->position, &event->time, &is_exact);
}

static void add_gap(struct finder *finder, size_t row) {
    const struct step *gap = &finder->branches[row];
    bool has_target = !(gap->link_and_flags & BRANCH_NO_TO);
    if (!has_target || !(gap->link_and_flags & BRANCH_NO_FROM))
        add_event(finder, gap, EVENT_LEAVE, true);
    if (has_target)
        add_event(finder, gap, EVENT_RESUME, true);
}

static inline void take_branch(struct finder *finder, size_t row) {
    static const enum call_event_kind kinds[] = {
        [KIND_JUMP] = EVENT_JUMP,           [KIND_CONDITIONAL] = EVENT_JUMP,
        [KIND_CALL] = EVENT_CALL,           [KIND_RETURN] = EVENT_RETURN,
        [KIND_EXCEPTION] = EVENT_EXCEPTION, [KIND_EXCEPTION_RETURN] = EVENT_EXCEPTION_RETURN};
    const struct step *branch = &finder->branches[row];
    bool is_new_turn = starts_turn(finder, row);
    bool is_plain_jump =
        (branch->link_and_flags & (STEP_INDIRECT | BRANCH_NO_TO | (STEP_KIND & ~KIND_CONDITIONAL))) == 0;
    if (is_plain_jump && !is_new_turn && !ends_turn(finder, row) && !goes_to_function_start(finder, branch))
        return;
    if (step_kind(branch) == KIND_GAP)
        add_gap(finder, row);
    else
        add_event(finder, branch, kinds[step_kind(branch)], is_new_turn);
}

// A T32 call may be two bytes long.
static bool returns_from(const struct step *branch, const struct step *call) {
    uint32_t distance = branch->to - call->from;
    return !(branch->link_and_flags & BRANCH_NO_TO) && (distance == 4 || distance == 2);
}

// Lists the rows that no call and its return enclose. A turn's first and last rows always stay.
static size_t list_net_rows(const struct finder *finder, uint32_t *rows, uint32_t *open_calls) {
    size_t count = 0, depth = 0;
    for (size_t row = finder->first; row < finder->end; row++) {
        const struct step *branch = &finder->branches[row];
        enum step_kind kind = step_kind(branch);
        bool is_fixed =
            kind > KIND_RETURN || branch->link_and_flags & BRANCH_NO_TO || starts_turn(finder, row);
        open_calls[depth] = (uint32_t)count;
        rows[count++] = (uint32_t)row;
        depth = is_fixed ? 0 : depth + (kind == KIND_CALL);
        if (kind != KIND_RETURN || depth == 0)
            continue;
        size_t call = open_calls[--depth];
        if (returns_from(branch, &finder->branches[rows[call]]) && !ends_turn(finder, row))
            count = call;
        else
            depth = 0;
    }
    return count;
}

static void take_net_branches(struct finder *finder) {
    struct recycler *recycler = finder->flow->batch.stream->input->recycler;
    size_t room = finder->end - finder->first + 1;
    row_vector rows = {0};
    size_t count =
        vector_borrow(recycler, &rows, 2 * room) ? list_net_rows(finder, rows.items, rows.items + room) : 0;
    for (size_t i = 0; i < count && vector_reserve(&finder->flow->events, 2); i++)
        take_branch(finder, rows.items[i]);
    vector_return(recycler, &rows);
}

static void take_all_branches(struct finder *finder) {
    struct flow *flow = finder->flow;
    if (!vector_borrow(flow->batch.stream->input->recycler, &flow->events,
                       MIN(finder->end - finder->first, MIB) + 2))
        return;
    for (size_t row = finder->first; row < finder->end && vector_reserve(&flow->events, 2); row++)
        take_branch(finder, row);
}

bool flow_find_call_events(struct flow *flow, const struct step *branches, size_t first, size_t end,
                           bool is_net) {
    struct finder *finder = NEW(struct finder);
    if (!finder)
        return false;
    finder->flow = flow;
    finder->branches = branches;
    finder->first = first;
    finder->end = end;
    finder->position = first ? branches[first - 1].position + 1 : 0;
    flow->events_start = finder->position;
    if (is_net)
        take_net_branches(finder);
    else
        take_all_branches(finder);
    free(finder);
    return !failed();
}
