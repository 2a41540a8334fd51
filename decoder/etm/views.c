// Which thread is running, at what moments, and so whose code an address means.
#include "decoder/etm/builder.h"
#include "decoder/etm/trust.h"

#define NO_MOMENTS ((struct window){MOMENT_LAST, MOMENT_FIRST})

static const struct input *input_of(const struct builder *builder) {
    return builder->flow->batch.stream->input;
}

static bool has_level(const struct builder *builder) {
    const struct trace_unit *unit = builder->flow->unit;
    return builder->viewpoint.has_context && !is_old_protocol(unit) && unit->profile != 'M';
}

// The bits of the unit's configuration that say how Linux uses the VMID.
static uint32_t vmid_options(const struct recording *recording, const struct trace_unit *unit) {
    if (is_old_protocol(unit) || !recording->has_processes)
        return 0;
    return unit->config & (TRCCONFIGR_VMID | TRCCONFIGR_VMIDOPT);
}

// Linux puts the tid in the context ID, or in the VMID when its kernel runs at EL2. Elsewhere a VMID is one.
int32_t context_tid(const struct recording *recording, const struct trace_unit *unit, uint8_t context,
                    uint64_t ids) {
    bool is_in_vmid = vmid_options(recording, unit) != 0;
    if (!(context & (is_in_vmid ? CONTEXT_HAS_VMID : CONTEXT_HAS_ID)))
        return UNKNOWN_ID;
    return (int32_t)((is_in_vmid ? ids >> 32 : ids) & INT32_MAX);
}

static uint16_t memory_spaces_of(const struct builder *builder) {
    enum { ALL_LEVELS = 7 };
    uint8_t context = builder->viewpoint.context;
    if (!builder->viewpoint.has_context)
        return SPACE_ANY;
    unsigned state = context & CONTEXT_NONSECURE ? SPACE_NONSECURE : SPACE_SECURE;
    if (context & CONTEXT_NSE)
        state = context & CONTEXT_NONSECURE ? SPACE_REALM : SPACE_ROOT;
    if (!has_level(builder))
        return (uint16_t)(ALL_LEVELS * state);
    return (uint16_t)(state << (MAX(context & CONTEXT_LEVEL, 1) - 1));
}

static bool is_same_who(const struct who *a, const struct who *b) {
    return a->tid == b->tid && a->pid == b->pid && a->el == b->el && a->comm == b->comm &&
           a->space == b->space;
}

static int32_t running_tid(const struct builder *builder, struct window *valid) {
    const struct piece *piece = &builder->loaded->piece;
    if (piece->stream->tid != UNKNOWN_ID)
        return piece->stream->tid;
    if (builder->viewpoint.context_tid != UNKNOWN_ID)
        return builder->viewpoint.context_tid;
    int64_t next_switch;
    int32_t tid =
        tid_on_cpu(&input_of(builder)->processes, piece->cpu, builder->viewpoint.window, &next_switch);
    valid->until = MIN(valid->until, next_switch - 1);
    return tid;
}

static struct who current_who(const struct builder *builder, struct window *valid) {
    const struct piece *piece = &builder->loaded->piece;
    const struct input *input = input_of(builder);
    int32_t tid = running_tid(builder, valid);
    struct who who =
        who_at(piece->stream, piece->cpu, UNKNOWN_ID, tid, builder->viewpoint.window.until, valid);
    if (!input->recording->has_processes)
        who.memory_spaces = memory_spaces_of(builder);
    who.el = has_level(builder) ? builder->viewpoint.context & CONTEXT_LEVEL : UNKNOWN_ID;
    // A host whose kernel runs at EL2 leaves EL1 to its guests.
    who.is_guest = vmid_options(input->recording, builder->flow->unit) & TRCCONFIGR_VMIDOPT && who.el == 1;
    return who;
}

static void narrow_to_view(struct window *steady, const struct code_view *view) {
    const struct code_span *span = &view->span;
    steady->until = MIN(steady->until, view->mapping->died - 1);
    if (span->applied_pokes < span->poke_count)
        steady->until = MIN(steady->until, span->pokes[span->applied_pokes].moment - 1);
}

// Keeps the recent views that still hold.
static void refresh(struct builder *builder, bool context_changed) {
    struct viewpoint *viewpoint = &builder->viewpoint;
    struct window window = viewpoint->window;
    viewpoint->steady =
        window.since == window.until ? (struct window){window.since, MOMENT_LAST} : NO_MOMENTS;
    struct who who = current_who(builder, &viewpoint->steady);
    bool keeps_some = !context_changed && is_same_who(&who, &viewpoint->who);
    viewpoint->who = who;
    size_t kept = 0;
    for (size_t i = 0; i < COUNT_OF(viewpoint->recent) && viewpoint->recent[i]; i++) {
        struct code_view *view = viewpoint->recent[i];
        viewpoint->recent[i] = NULL;
        if (!keeps_some || !mapping_lives_through(view->mapping, window) || view->span.poke_count)
            continue;
        viewpoint->recent[kept++] = view;
        narrow_to_view(&viewpoint->steady, view);
    }
}

void builder_set_context(struct builder *builder, uint8_t context, uint64_t ids) {
    struct viewpoint *viewpoint = &builder->viewpoint;
    int32_t tid = context_tid(input_of(builder)->recording, builder->flow->unit, context, ids);
    if (tid != UNKNOWN_ID && !builder->ignores_context_ids)
        viewpoint->context_tid = tid;
    bool changed = (context ^ viewpoint->context) & ~(CONTEXT_HAS_ID | CONTEXT_HAS_VMID);
    viewpoint->context = context;
    viewpoint->has_context = true;
    refresh(builder, changed);
}

static int64_t time_of(const struct builder *builder, uint64_t counter) {
    return counter_to_ns(&input_of(builder)->recording->time_conversion, counter);
}

// Linux asks for a timestamp as often as the unit can send one, so most must cost next to nothing.
void builder_set_time(struct builder *builder, uint64_t counter) {
    struct viewpoint *viewpoint = &builder->viewpoint;
    if (!builder->dates_code)
        return;
    int64_t time = time_of(builder, counter);
    viewpoint->earliest = time;
    viewpoint->window = (struct window){time, time};
    if (time < viewpoint->steady.since || time > viewpoint->steady.until)
        refresh(builder, false);
}

void builder_narrow_window(struct builder *builder, struct window window) {
    builder->viewpoint.window = window;
    builder->viewpoint.earliest = MAX(builder->viewpoint.earliest, window.since);
    refresh(builder, false);
}

// A thread changes its mappings only in the kernel. So code belongs with the next timestamp if no boundary
// lies between them, and otherwise somewhere between the timestamps around it.
void builder_cross_boundary(struct builder *builder, size_t index) {
    struct viewpoint *viewpoint = &builder->viewpoint;
    const struct packet *packets = builder->packets->list.items;
    size_t count = builder->dates_code ? builder->packets->list.count : 0;
    size_t next = MAX(viewpoint->next_timestamp, index + 1);
    while (next < count && (packets[next].type != PACKET_TIMESTAMP || !packets[next].value))
        next++;
    viewpoint->next_timestamp = next;
    size_t boundary = index + 1;
    while (boundary < MIN(next, count) && !is_boundary(&packets[boundary]))
        boundary++;
    int64_t until = next < count ? time_of(builder, packets[next].value)
                                 : MAX(builder->loaded->piece.chunk->fragment->until, viewpoint->earliest);
    bool is_dated = next < count && boundary == next;
    viewpoint->window = (struct window){is_dated ? until : MIN(viewpoint->earliest, until), until};
    refresh(builder, false);
}

// A loader first maps a file over the whole span that it needs, holes and data included.
static bool may_hold_code(const struct mapping *mapping, uint64_t address) {
    struct location location = place_location(place_in(mapping, address));
    const struct binary *binary = mapping->region.file->binary;
    if (binary->file->kind != FILE_USER || !binary->image.file)
        return true;
    const struct segment *segment =
        location.binary ? segment_with_address(&binary->image.summary, location.address) : NULL;
    return segment && segment->executable;
}

size_t builder_rival_windows(struct builder *builder, uint64_t address, struct window windows[MOST_RIVALS]) {
    const struct mapping *rivals[MOST_RIVALS];
    struct window whole = builder->viewpoint.window;
    size_t rival_count = place_candidates(&builder->viewpoint.who, address, whole, rivals, MOST_RIVALS);
    size_t count = 0;
    const struct mapping *before = NULL;
    for (size_t i = 0; rival_count <= MOST_RIVALS && i < rival_count; i++) {
        const struct mapping *rival = may_hold_code(rivals[i], address) ? rivals[i] : NULL;
        if (rival && (!before || !hold_same_code(&before->region, &rival->region)))
            windows[count++].since = MAX(whole.since, rival->born);
        if (rival)
            windows[count - 1].until = MIN(whole.until, rival->died - 1);
        before = rival;
    }
    return count;
}

// A timestamp dates the code only roughly, so a mapping that came soon after it counts too.
static const struct mapping *look_up(const struct builder *builder, uint64_t address, bool *is_ambiguous) {
    const struct who *who = &builder->viewpoint.who;
    struct window window = builder->viewpoint.window;
    const struct mapping *mapping = place_find(who, address, window, is_ambiguous).mapping;
    if (mapping || window.since != window.until || window.until == MOMENT_LAST)
        return mapping;
    window.until++;
    return place_find(who, address, window, is_ambiguous).mapping;
}

// A step keeps only the lower halves of its addresses, so a view stays within one value of the upper.
static void set_bounds(struct code_view *view, uint64_t start, uint64_t end) {
    view->start = MAX(start, view->high);
    view->end = MIN(end - 1, view->high | UINT32_MAX) + 1;
}

static struct code_view describe_view(struct builder *builder, uint64_t address) {
    struct code_view view = {.who = builder->viewpoint.who, .high = address & ~(uint64_t)UINT32_MAX};
    bool is_ambiguous = false;
    view.mapping = look_up(builder, address, &is_ambiguous);
    if (!view.mapping) {
        view.why_no_code = is_ambiguous ? NOTE_ambiguous_code : NOTE_no_mapping;
        return view;
    }
    const struct region *region = &view.mapping->region;
    view.why_no_code = NOTE_no_code;
    view.span = code_span_at(place_in(view.mapping, address), builder->viewpoint.window.until);
    if (view.span.code && trust_is_lost(builder, &view)) {
        view.why_no_code = NOTE_mismatch;
        view.span = (struct code_span){0};
        set_bounds(&view, region->start, region->end);
    } else if (view.span.code) {
        set_bounds(&view, view.span.start, view.span.end);
        view.span.start = view.start;
        view.span.end = view.end;
    } else if (!region->file->binary->code) {
        set_bounds(&view, region->start, region->end);
    }
    return view;
}

static bool is_same_view(const void *object, const void *wanted) {
    const struct code_view *a = object, *b = wanted;
    return is_same_who(&a->who, &b->who) && a->mapping == b->mapping && a->high == b->high &&
           a->start == b->start && a->span.applied_pokes == b->span.applied_pokes &&
           a->why_no_code == b->why_no_code;
}

static struct code_view *intern_view(struct builder *builder, const struct code_view *wanted) {
    uint64_t key = hash_mix(hash_mix((uintptr_t)wanted->mapping, wanted->high ^ wanted->start),
                            (uint64_t)(uint32_t)wanted->who.tid << 32 ^ wanted->span.applied_pokes);
    struct code_view *view = map_find(&builder->views, &key, is_same_view, wanted);
    if (view)
        return view;
    view = ARENA_NEW(&builder->flow->arena, struct code_view);
    if (!view || failed())
        return NULL;
    *view = *wanted;
    view->number = (uint32_t)builder->views.count;
    view->self_link = (uint32_t)builder->flow->links.count;
    if (!vector_push(&builder->flow->links, (struct link){.from = view, .to = view}))
        return NULL;
    return map_put(&builder->views, key, view) ? view : NULL;
}

static struct code_view *make_latest(struct viewpoint *viewpoint, size_t index, struct code_view *view) {
    for (; index > 0; index--)
        viewpoint->recent[index] = viewpoint->recent[index - 1];
    viewpoint->recent[0] = view;
    return view;
}

struct code_view *builder_find_view(struct builder *builder, uint64_t address) {
    struct viewpoint *viewpoint = &builder->viewpoint;
    for (size_t i = 0; i < COUNT_OF(viewpoint->recent) && viewpoint->recent[i]; i++)
        if (view_covers(viewpoint->recent[i], address))
            return make_latest(viewpoint, i, viewpoint->recent[i]);
    struct code_view wanted = describe_view(builder, address);
    struct code_view *view = intern_view(builder, &wanted);
    if (!view || view->start == view->end)
        return view;
    narrow_to_view(&viewpoint->steady, view);
    return make_latest(viewpoint, COUNT_OF(viewpoint->recent) - 1, view);
}

uint32_t builder_link(struct builder *builder, const struct code_view *from, const struct code_view *to,
                      uint32_t detail) {
    enum { DETAIL_BITS = 20, VIEW_BITS = 22 }; // builder_has_room keeps the views within theirs
    if (from == to && detail == 0)
        return from->self_link;
    bool has_key = detail >> DETAIL_BITS == 0;
    uint64_t key = ((uint64_t)from->number << VIEW_BITS | to->number) << DETAIL_BITS | detail;
    uintptr_t known = has_key ? map_number(&builder->links, key) : 0;
    if (known)
        return (uint32_t)known - 1;
    __auto_type links = &builder->flow->links;
    if (!vector_push(links, (struct link){.from = from, .to = to, .detail = detail}))
        return from->self_link;
    if (has_key)
        map_put_number(&builder->links, key, links->count);
    return (uint32_t)links->count - 1;
}
