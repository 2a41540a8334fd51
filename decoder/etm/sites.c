// Which thread is running, at what moments, and so whose code an address means.
#include "decoder/etm/blocks.h"
#include "decoder/etm/builder.h"

enum { CONFIG_VMID = 1 << 7, CONFIG_VMID_IS_TID = 1 << 15 };

static const struct input *input_of(const struct builder *builder) {
    return builder->flow->batch.stream->input;
}

static bool is_same_who(const struct who *a, const struct who *b) {
    return a->tid == b->tid && a->pid == b->pid && a->el == b->el && a->comm == b->comm &&
           a->space == b->space;
}

static int32_t running_tid(const struct builder *builder) {
    const struct piece *piece = &builder->loaded->piece;
    int64_t unused;
    if (builder->context_tid != UNKNOWN_ID)
        return builder->context_tid;
    return piece->stream->tid != UNKNOWN_ID
               ? piece->stream->tid
               : tid_on_cpu(&input_of(builder)->processes, piece->cpu, builder->window, &unused);
}

static struct who current_who(const struct builder *builder) {
    const struct piece *piece = &builder->loaded->piece;
    const struct input *input = input_of(builder);
    struct who who =
        who_at(piece->stream, piece->cpu, UNKNOWN_ID, running_tid(builder), builder->window.until, NULL);
    if (!input->recording->has_processes)
        who.space = space_at(&input->processes, piece->cpu, MOMENT_FIRST);
    who.el = builder->has_level ? builder->context & CONTEXT_LEVEL : UNKNOWN_ID;
    return who;
}

// Keeps the recent sites that still hold.
static void refresh(struct builder *builder, bool context_changed) {
    struct who who = current_who(builder);
    bool keeps_some = !context_changed && is_same_who(&who, &builder->who);
    size_t kept = 0;
    for (size_t i = 0; i < COUNT_OF(builder->recent) && builder->recent[i]; i++) {
        const struct site *site = builder->recent[i];
        builder->recent[i] = NULL;
        if (keeps_some && site->mapping && mapping_lives_through(site->mapping, builder->window) &&
            !site->span.poke_count)
            builder->recent[kept++] = site;
    }
    builder->who = who;
}

// Linux puts the tid in the context ID, or in the VMID when its kernel runs at EL2. Elsewhere a VMID is one.
void builder_set_context(struct builder *builder, uint8_t context, uint64_t ids) {
    const struct trace_unit *unit = builder->flow->unit;
    bool is_linux = input_of(builder)->recording->has_processes;
    bool tid_in_vmid =
        is_linux && !is_old_protocol(unit) && unit->config & (CONFIG_VMID | CONFIG_VMID_IS_TID);
    if (context & (tid_in_vmid ? CONTEXT_HAS_VMID : CONTEXT_HAS_ID))
        builder->context_tid = (int32_t)((tid_in_vmid ? ids >> 32 : ids) & INT32_MAX);
    bool changed = (context ^ builder->context) & ~(CONTEXT_HAS_ID | CONTEXT_HAS_VMID);
    builder->context = context;
    builder->has_context = true;
    builder->has_level = !is_old_protocol(unit) && unit->profile != 'M';
    refresh(builder, changed);
}

static int64_t time_of(const struct builder *builder, uint64_t counter) {
    return counter_to_ns(&input_of(builder)->recording->time_conversion, counter);
}

void builder_set_time(struct builder *builder, uint64_t counter) {
    if (!builder->has_clock)
        return;
    builder->last_time = time_of(builder, counter);
    builder->window = (struct window){builder->last_time, builder->last_time};
    refresh(builder, false);
}

static bool is_boundary(const struct packet *packet) {
    return packet->type == PACKET_EXCEPTION || packet->type == PACKET_TRACE_ON ||
           packet->type == PACKET_BREAK || packet->type == PACKET_CONTEXT;
}

// A thread changes its mappings only in the kernel. So code belongs with the next timestamp if no boundary
// lies between them, and otherwise somewhere between the timestamps around it.
void builder_cross_boundary(struct builder *builder, size_t index) {
    const struct packet *packets = builder->packets->list.items;
    size_t count = builder->has_clock ? builder->packets->list.count : 0,
           next = MAX(builder->next_timestamp, index + 1);
    while (next < count && (packets[next].type != PACKET_TIMESTAMP || !packets[next].value))
        next++;
    builder->next_timestamp = next;
    size_t boundary = index + 1;
    while (boundary < MIN(next, count) && !is_boundary(&packets[boundary]))
        boundary++;
    int64_t until = next < count ? time_of(builder, packets[next].value)
                                 : MAX(builder->loaded->piece.chunk->fragment->until, builder->last_time);
    builder->window =
        (struct window){next < count && boundary == next ? until : MIN(builder->last_time, until), until};
    refresh(builder, false);
}

static uint16_t memory_spaces_of(const struct builder *builder) {
    bool nonsecure = builder->context & CONTEXT_NONSECURE;
    unsigned state = builder->context & CONTEXT_NSE ? (nonsecure ? SPACE_REALM : SPACE_ROOT)
                     : nonsecure                    ? SPACE_NONSECURE
                                                    : SPACE_SECURE;
    unsigned level = MAX(builder->context & CONTEXT_LEVEL, 1);
    return (uint16_t)(!builder->has_context ? SPACE_ANY
                      : builder->has_level  ? state << (level - 1)
                                            : 7 * state);
}

static void find_mapping(struct builder *builder, uint64_t address, struct site *site) {
    const struct input *input = input_of(builder);
    bool ambiguous = false, host_at_el2 = !is_old_protocol(builder->flow->unit) &&
                                          builder->flow->unit->config & CONFIG_VMID_IS_TID;
    if (!input->recording->has_processes)
        site->mapping = space_find_dump(site->who.space, address, memory_spaces_of(builder));
    else if (!host_at_el2 || site->who.el != 1) // else a guest's kernel
        site->mapping = mapping_at(&input->processes, site->who.space, address, builder->window, &ambiguous);
    site->why_no_code = ambiguous ? NOTE_ambiguous_code : site->mapping ? NOTE_no_code : NOTE_no_mapping;
    site->span = code_span_at((struct place){site->mapping, address, true}, builder->window.until);
    if (site->span.code) {
        site->span.start = site->start = MAX(site->span.start, site->high);
        site->span.end = site->end = MIN(site->span.end - 1, site->high | UINT32_MAX) + 1;
    } else if (site->mapping && !site->mapping->region.file->binary->code) {
        site->start = MAX(site->mapping->region.start, site->high);
        site->end = MIN(site->mapping->region.end - 1, site->high | UINT32_MAX) + 1;
    }
}

static bool is_same_site(const void *object, const void *wanted) {
    const struct site *a = object, *b = wanted;
    return is_same_who(&a->who, &b->who) && a->mapping == b->mapping && a->high == b->high &&
           a->start == b->start && a->span.applied_pokes == b->span.applied_pokes &&
           a->why_no_code == b->why_no_code;
}

static const struct site *intern_site(struct builder *builder, const struct site *wanted) {
    uint64_t key = hash_mix(hash_mix((uintptr_t)wanted->mapping, wanted->high ^ wanted->start),
                            (uint64_t)(uint32_t)wanted->who.tid << 32 ^ wanted->span.applied_pokes);
    struct site *site = map_find(&builder->sites, &key, is_same_site, wanted);
    if (site)
        return site;
    site = ARENA_NEW(&builder->flow->arena, struct site);
    if (!site)
        return NULL;
    *site = *wanted;
    site->number = (uint32_t)builder->sites.count;
    site->self_link = (uint32_t)builder->flow->links.count;
    if (site->span.code)
        site->blocks = block_cache_for(&site->span, builder->flow->unit);
    bool ok = !failed() && vector_push(&builder->flow->links, (struct link){site, site, 0}) &&
              map_put(&builder->sites, key, site);
    return ok ? site : NULL;
}

const struct site *builder_find_site(struct builder *builder, uint64_t address) {
    size_t index = 0;
    const struct site *site = NULL;
    for (; index < COUNT_OF(builder->recent) && (site = builder->recent[index]); index++, site = NULL)
        if (address - site->start < site->end - site->start)
            break;
    if (!site) {
        struct site wanted = {.who = builder->who, .high = address & ~(uint64_t)UINT32_MAX};
        find_mapping(builder, address, &wanted);
        site = intern_site(builder, &wanted);
    }
    if (!site || site->start == site->end)
        return site;
    for (index = MIN(index, COUNT_OF(builder->recent) - 1); index > 0; index--)
        builder->recent[index] = builder->recent[index - 1];
    return builder->recent[0] = site;
}

uint32_t builder_link(struct builder *builder, const struct site *from, const struct site *to,
                      uint32_t detail) {
    if (from == to && detail == 0)
        return from->self_link;
    // builder_has_room keeps the sites below 2^22.
    uint64_t key = (uint64_t)from->number << 42 | (uint64_t)to->number << 20 | (detail & 0xfffff);
    uintptr_t known = detail >> 20 ? 0 : map_number(&builder->links, key);
    if (known)
        return (uint32_t)known - 1;
    __auto_type links = &builder->flow->links;
    bool ok = vector_push(links, (struct link){from, to, detail}) &&
              (detail >> 20 || map_put_number(&builder->links, key, links->count));
    return ok ? (uint32_t)links->count - 1 : from->self_link;
}
