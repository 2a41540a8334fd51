#include "decoder/etm/call_events.h"

#include "decoder/resolve/frame_names.h"

enum { CACHE_BITS = 11 };

typedef VECTOR(uint32_t) row_vector;

// What was found at a target.
struct cached_target {
    uint64_t key;
    const struct function *function; // NULL until an event needs it
    bool starts_function;
};

// A piece's branches while they become events.
struct finder {
    struct flow *flow;
    const struct step *branches;
    size_t first, end;
    uint32_t position; // just after the last event
    uint32_t turns;
    struct cached_target cache[1 << CACHE_BITS];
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

// Never 0, so that an empty entry matches nothing.
static inline uint64_t target_key(const struct step *branch) {
    return (uint64_t)(branch->link_and_flags | STEP_FLAGS) << 32 | branch->to;
}

static inline struct cached_target *slot_for(struct finder *finder, const struct step *branch) {
    return &finder->cache[(branch->to * 0x9e3779b1U) >> (32 - CACHE_BITS)];
}

static void look_up_target(struct finder *finder, const struct step *branch, struct cached_target *slot) {
    *slot = (struct cached_target){.key = target_key(branch),
                                   .starts_function = starts_function(branch_to(finder->flow, branch))};
}

static inline const struct function *function_at_target(struct finder *finder, const struct step *branch) {
    struct cached_target *slot = slot_for(finder, branch);
    if (slot->key == target_key(branch) && slot->function)
        return slot->function;
    struct function *function = ARENA_NEW(&finder->flow->arena, struct function);
    if (!function)
        return NULL;
    struct place target = branch_to(finder->flow, branch);
    *function = function_at(target);
    *slot = (struct cached_target){.key = target_key(branch),
                                   .function = function,
                                   .starts_function = function->size && function->start == target.pc};
    return function;
}

static bool is_same_thread(const struct flow *flow, const struct step *before, const struct step *after) {
    const struct link *link = step_link(flow, before);
    const struct code_view *view = step_kind(before) == KIND_GAP ? link->to : link->from;
    return view->who.tid == step_link(flow, after)->from->who.tid;
}

static inline bool is_same_turn(const struct flow *flow, const struct step *before,
                                const struct step *after) {
    if (step_kind(after) == KIND_GAP)
        return false;
    bool has_same_link = (before->link_and_flags ^ after->link_and_flags) >> STEP_LINK_SHIFT == 0;
    return has_same_link || is_same_thread(flow, before, after);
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
    if (step_kind(branch) == KIND_GAP)
        add_gap(finder, row);
    else
        add_event(finder, branch, kinds[step_kind(branch)], starts_turn(finder, row));
}

// A T32 call may be two bytes long.
static bool returns_from(const struct step *branch, const struct step *call) {
    uint32_t distance = branch->to - call->from;
    return distance == 4 || distance == 2;
}

// Lists the rows but for direct jumps to where no function starts. A turn's first and last rows always stay.
// The kinds of branch come in no order that a processor could predict, so the loop does not branch on them.
static size_t list_rows(struct finder *finder, uint32_t *rows) {
    enum { NOT_PLAIN = STEP_INDIRECT | BRANCH_NO_TO | (STEP_KIND & ~KIND_CONDITIONAL) };
    size_t count = 0;
    bool is_first = true;
    for (size_t row = finder->first; row < finder->end; row++) {
        const struct step *branch = &finder->branches[row];
        struct cached_target *slot = slot_for(finder, branch);
        bool is_plain = (branch->link_and_flags & NOT_PLAIN) == 0;
        bool is_last = ends_turn(finder, row);
        if (__builtin_expect(is_plain & (slot->key != target_key(branch)), 0))
            look_up_target(finder, branch, slot);
        rows[count] = (uint32_t)row;
        count += (size_t)(!is_plain | slot->starts_function | is_first | is_last);
        is_first = is_last;
    }
    return count;
}

// Lists the rows that no call and its return enclose, as well as a turn's first and last.
static size_t list_net_rows(const struct finder *finder, uint32_t *rows, uint32_t *open_calls) {
    size_t count = 0, depth = 0;
    bool is_first = true;
    for (size_t row = finder->first; row < finder->end; row++) {
        const struct step *branch = &finder->branches[row];
        enum step_kind kind = step_kind(branch);
        bool is_last = ends_turn(finder, row);
        bool is_fixed =
            is_first | is_last | (kind > KIND_RETURN) | ((branch->link_and_flags & BRANCH_NO_TO) != 0);
        is_first = is_last;
        open_calls[depth] = (uint32_t)count;
        rows[count++] = (uint32_t)row;
        depth = is_fixed ? 0 : depth + (kind == KIND_CALL);
        if (kind != KIND_RETURN || depth == 0)
            continue;
        size_t call = open_calls[--depth];
        if (returns_from(branch, &finder->branches[rows[call]]))
            count = call;
        else
            depth = 0;
    }
    return count;
}

static void take_rows(struct finder *finder, bool is_net) {
    struct flow *flow = finder->flow;
    struct recycler *recycler = flow->batch.stream->input->recycler;
    size_t room = finder->end - finder->first + 1;
    row_vector rows = {0};
    if (!vector_borrow(recycler, &rows, is_net ? 2 * room : room))
        return;
    size_t count =
        is_net ? list_net_rows(finder, rows.items, rows.items + room) : list_rows(finder, rows.items);
    vector_borrow(recycler, &flow->events, count + count / 8 + 2);
    for (size_t i = 0; i < count && vector_reserve(&flow->events, 2); i++)
        take_branch(finder, rows.items[i]);
    vector_return(recycler, &rows);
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
    take_rows(finder, is_net);
    free(finder);
    return !failed();
}
