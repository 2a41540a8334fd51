// OpenCSD's full decoder, for ETMv3, PTM and decoder=opencsd. Of ETMv4 and ETE it sees only runs of packets
// that have passed our parser.
#include "decoder/base/cancellation.h"
#include "decoder/etm/a32.h"
#include "decoder/etm/a64.h"
#include "decoder/etm/blocks.h"
#include "decoder/etm/builder.h"
#include "decoder/etm/opencsd.h"
#include "decoder/etm/opencsd_faults.h"

enum { ELEMENTS_PER_POLL = 256, READ_SIZE = 256 };

// What OpenCSD has reported so far.
struct full_decoder {
    struct builder *builder;
    struct opencsd *decoder;
    size_t packet;         // index of the one that gave the latest element
    size_t distrust_until; // after a contradiction, ranges before this offset are nonsense
    size_t bytes_walked, element_count;
    bool is_64_bit, has_next, awaits_address, is_stopped;
    uint64_t next; // where the code goes on, if `has_next`
    size_t last_element_packet;
    bool saw_address; // since the element before
    struct range last_range;
};

static const struct packet *packet_at(const struct full_decoder *full, size_t index) {
    return index < full->builder->packets->list.count ? &full->builder->packets->list.items[index] : NULL;
}

static bool is_element(const struct packet *packet) {
    return packet->type == PACKET_ATOMS || packet->type == PACKET_EXCEPTION ||
           packet->type == PACKET_SOURCE_ADDRESS || packet->type == PACKET_Q ||
           packet->type == PACKET_TRACE_ON || packet->type == PACKET_BREAK;
}

// OpenCSD reports a target only as the start of the next range, so the last one before a gap comes from the
// opcode or the packets.
static void settle(struct full_decoder *full) {
    for (size_t i = full->last_element_packet + 1; full->awaits_address; i++) {
        const struct packet *packet = packet_at(full, i);
        if (!packet || is_element(packet))
            break;
        if (packet->type == PACKET_ADDRESS) {
            full->next = packet->value;
            full->has_next = true;
            break;
        }
    }
    if (full->has_next)
        builder_arrive(full->builder, full->next);
    full->awaits_address = false;
}

static void add_gap(struct full_decoder *full, enum note_kind reason) {
    settle(full);
    builder_add_gap(full->builder, reason,
                    full->has_next && !full->builder->gap.is_open ? &full->next : NULL);
    full->has_next = false;
}

// OpenCSD goes on along the wrong code until the next address.
static void distrust_until_address(struct full_decoder *full) {
    full->has_next = false;
    full->awaits_address = false;
    full->saw_address = false;
    size_t next = full->packet + 1;
    while (packet_at(full, next) && packet_at(full, next)->type != PACKET_ADDRESS)
        next++;
    if (!is_old_protocol(full->builder->flow->unit))
        full->distrust_until = packet_at(full, next) ? packet_at(full, next)->offset : SIZE_MAX;
}

static enum step_kind kind_of_branch(const ocsd_generic_trace_elem *range) {
    switch (range->last_i_subtype) {
    case OCSD_S_INSTR_NONE: return range->last_instr_cond ? KIND_CONDITIONAL : KIND_JUMP;
    case OCSD_S_INSTR_BR_LINK: return KIND_CALL;
    case OCSD_S_INSTR_V8_ERET: return KIND_EXCEPTION_RETURN;
    default: return KIND_RETURN;
    }
}

static uint8_t flags_of(const ocsd_generic_trace_elem *range) {
    bool is_indirect = range->last_i_type == OCSD_INSTR_BR_INDIRECT;
    if (!is_indirect && range->last_i_type != OCSD_INSTR_BR)
        return KIND_NONE;
    unsigned kind = kind_of_branch(range);
    return (uint8_t)(kind | (is_indirect ? STEP_INDIRECT : 0) |
                     (range->last_instr_cond ? STEP_CONDITIONAL : 0));
}

// Our own reading of a range's code.
struct second_opinion {
    const struct basic_block *last; // the block that ends with the range's last instruction, if one does
    bool passes_waypoint;
};

static struct second_opinion read_again(struct full_decoder *full, struct range range) {
    for (uint64_t pc = range.start; pc <= range.last && pc - range.start < MAX_RANGE_SIZE;) {
        struct code_view *view = builder_view(full->builder, pc);
        struct block_cache *cache = view ? block_cache_for(view, full->builder->flow->unit, range.isa) : NULL;
        const struct basic_block *block = cache ? block_at(cache, view, pc) : NULL;
        if (!block)
            break;
        uint64_t last = pc + block_last_offset(block);
        if (block->has_end && block_size(block) <= view->end - pc)
            return (struct second_opinion){.last = last == range.last ? block : NULL,
                                           .passes_waypoint = last < range.last};
        pc += MIN(block_size(block), view->end - pc);
    }
    return (struct second_opinion){0};
}

// NULL unless the packet in hand is an exception with an address.
static const struct packet *exception_address(const struct full_decoder *full) {
    const struct packet *packet = packet_at(full, full->packet);
    return packet && packet->type == PACKET_EXCEPTION
               ? packets_address_after(full->builder->packets, full->packet)
               : NULL;
}

// For ETMv3 OpenCSD reports each instruction on its own, so a range is put together again.
static void join_previous(struct full_decoder *full, struct range *range) {
    struct builder *builder = full->builder;
    const struct range *before = &full->last_range;
    size_t first_own = builder->has_ended ? builder->end.ranges : builder->start.ranges;
    if (builder->flow->unit->protocol != PROTOCOL_ETM3 || !builder->ranges ||
        builder->ranges->count <= first_own)
        return;
    bool is_newest = vector_last(builder->ranges)->position + before->count == builder->position;
    bool goes_on = before->flags == KIND_NONE && before->isa == range->isa && full->has_next &&
                   full->next == range->start;
    if (!is_newest || !goes_on)
        return;
    builder->ranges->count--;
    builder->position -= before->count;
    range->start = before->start;
    range->count += before->count;
}

static struct range range_of(const ocsd_generic_trace_elem *element) {
    struct range range = {.start = element->st_addr,
                          .last = element->en_addr - element->last_instr_sz,
                          .count = element->num_instr_range,
                          .flags = flags_of(element),
                          .isa = element->isa == ocsd_isa_arm ? ISA_A32 : ISA_T32};
    if (element->isa == ocsd_isa_aarch64)
        range.isa = ISA_A64;
    return range;
}

// Before an exception, OpenCSD walks on from wherever it last was, even when it had lost its place.
static bool is_made_up(const struct full_decoder *full) {
    const struct builder *builder = full->builder;
    bool is_lost = builder->gap.is_open && builder->gap.reason != NOTE_trace_on && !full->saw_address;
    return builder->offset < full->distrust_until || (is_lost && exception_address(full));
}

// OpenCSD 1.3.3 walks to an exception's address through anything, and lets any branch fall through.
static bool is_contradicted(const struct full_decoder *full, struct range range,
                            struct second_opinion opinion, bool is_taken) {
    if (exception_address(full))
        return opinion.passes_waypoint;
    if (is_taken || !opinion.last || is_old_protocol(full->builder->flow->unit))
        return false;
    return !block_can_fall_through(opinion.last, range.isa, range.count);
}

static void add_range(struct full_decoder *full, struct range range, const ocsd_generic_trace_elem *element,
                      const struct basic_block *last_block) {
    bool jumps = element->last_instr_exec && range.flags != KIND_NONE;
    join_previous(full, &range);
    builder_add_range(full->builder, range, jumps);
    full->has_next = !jumps || (last_block && !(range.flags & STEP_INDIRECT));
    full->awaits_address = !full->has_next;
    full->next = jumps && full->has_next ? block_target(last_block, range.isa, range.last) : element->en_addr;
    full->last_range = range;
    full->last_element_packet = full->packet;
}

// An address can contradict where the code has led.
static void check_start(struct full_decoder *full, struct range range) {
    struct builder *builder = full->builder;
    if (is_old_protocol(builder->flow->unit))
        return;
    if (full->has_next && full->next != range.start && !builder->gap.is_open)
        builder_add_mismatch(builder, &full->next);
    if (full->saw_address)
        builder_set_anchor(builder, range.start);
    full->saw_address = false;
}

static void take_range(struct full_decoder *full, const ocsd_generic_trace_elem *element) {
    struct builder *builder = full->builder;
    struct range range = range_of(element);
    const struct packet *return_address = exception_address(full);
    if (range.count == 0 || is_made_up(full))
        return;
    check_start(full, range);
    struct second_opinion opinion = read_again(full, range);
    if (opinion.passes_waypoint && !return_address && !is_old_protocol(builder->flow->unit)) {
        builder_resume(builder, range.start); // it has walked past a branch that it does not know
        builder_add_gap(builder, NOTE_old_opencsd, &range.start);
        distrust_until_address(full);
        return;
    }
    bool contradicts = is_contradicted(full, range, opinion, element->last_instr_exec);
    bool is_absurd =
        range.count > MAX_RANGE_SIZE / 4 || (return_address && return_address->value < range.start);
    if (is_absurd || (contradicts && !builder->trusts_code)) {
        builder_add_mismatch(builder, &range.start);
        distrust_until_address(full);
        return;
    }
    // It knows fewer kinds of AArch32 return than we do, and no IT blocks.
    if (opinion.last && range.isa != ISA_A64)
        range.flags = opinion.last->flags;
    if (return_address)
        range.flags = KIND_NONE;
    add_range(full, range, element, opinion.last);
    if (contradicts) {
        builder_add_mismatch(builder, &full->next);
        full->has_next = false;
    }
}

static void take_exception(struct full_decoder *full, const ocsd_generic_trace_elem *element) {
    struct builder *builder = full->builder;
    uint64_t address = element->excep_ret_addr ? element->en_addr : full->next;
    bool has_address = element->excep_ret_addr || full->has_next;
    bool lacks_target = !builder->gap.is_open && !full->has_next;
    if (element->excep_ret_addr && (element->excep_ret_addr_br_tgt || lacks_target || full->saw_address))
        builder_resume(builder, address);
    settle(full);
    if (exception_is_call(builder->flow->unit, element->exception_number))
        address -= full->last_range.isa == ISA_T32 && address - full->last_range.last == 2 ? 2 : 4;
    builder_add_exception(builder, element->exception_number, has_address ? &address : NULL);
    full->has_next = false;
    full->awaits_address = true;
    const struct packet *last = exception_address(full);
    full->last_element_packet = last ? (size_t)(last - builder->packets->list.items) : full->packet;
    builder_cross_boundary(builder, full->last_element_packet);
}

static void take_context(struct full_decoder *full, const ocsd_generic_trace_elem *element) {
    static const uint8_t states[] = {[ocsd_sec_nonsecure] = CONTEXT_NONSECURE,
                                     [ocsd_sec_root] = CONTEXT_NSE,
                                     [ocsd_sec_realm] = CONTEXT_NSE | CONTEXT_NONSECURE};
    const ocsd_pe_context *context = &element->context;
    unsigned bits = states[context->security_level & 3] |
                    (context->el_valid ? context->exception_level & CONTEXT_LEVEL : 0) |
                    context->bits64 * CONTEXT_64_BIT | context->ctxt_id_valid * CONTEXT_HAS_ID |
                    context->vmid_valid * CONTEXT_HAS_VMID;
    full->is_64_bit = context->bits64;
    builder_set_context(full->builder, (uint8_t)bits, (uint64_t)context->vmid << 32 | context->context_id);
    builder_cross_boundary(full->builder, full->packet);
}

static void take_missing_code(struct full_decoder *full, uint64_t address) {
    if (full->builder->offset < full->distrust_until ||
        (full->builder->gap.is_open && exception_address(full) && !full->saw_address))
        return;
    builder_add_missing_code(full->builder, address);
    full->has_next = false;
    full->awaits_address = false;
}

static void take_timestamp(struct full_decoder *full, uint64_t sent) {
    const struct trace_unit *unit = full->builder->flow->unit;
    builder_add_timestamp(full->builder, is_old_protocol(unit) ? old_timestamp(unit, sent) : sent);
}

static void take_element(struct full_decoder *full, const ocsd_generic_trace_elem *element) {
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE: take_range(full, element); break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION: take_exception(full, element); break;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT: take_context(full, element); break;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC: take_missing_code(full, element->st_addr); break;
    case OCSD_GEN_TRC_ELEM_TIMESTAMP: take_timestamp(full, element->timestamp); break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION_RET: builder_mark_exception_return(full->builder); break;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        builder_resume(full->builder, element->st_addr);
        builder_add_gap(full->builder, NOTE_unknown_path, &element->st_addr);
        full->has_next = false;
        full->awaits_address = false;
        break;
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        add_gap(full, element->trace_on_reason == TRACE_ON_OVERFLOW ? NOTE_overflow : NOTE_trace_on);
        builder_cross_boundary(full->builder, full->packet);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN: add_gap(full, NOTE_unknown_path); break;
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
        if (element->unsync_eot_info > UNSYNC_RESET_DECODER)
            add_gap(full, NOTE_bad_packet);
        break;
    default: break;
    }
    // ETMv4's count in a timestamp is covered again by the next cycle count.
    if (element->elem_type == OCSD_GEN_TRC_ELEM_CYCLE_COUNT ||
        (element->has_cc && is_old_protocol(full->builder->flow->unit)))
        builder_add_cycles(full->builder, element->cycle_count);
}

static bool on_element(void *context, uint32_t index, const ocsd_generic_trace_elem *element) {
    struct full_decoder *full = context;
    struct builder *builder = full->builder;
    for (; packet_at(full, full->packet) && packet_at(full, full->packet)->offset < index; full->packet++) {
        const struct packet *packet = packet_at(full, full->packet);
        full->saw_address = packet->type == PACKET_ADDRESS || (full->saw_address && !is_element(packet));
    }
    full->bytes_walked = 0;
    builder_reach(builder, MAX(index, builder->offset));
    full->is_stopped |= failed() || (++full->element_count % ELEMENTS_PER_POLL == 0 && !keep_going()) ||
                        !builder_has_room(builder);
    if (!full->is_stopped)
        take_element(full, element);
    return !full->is_stopped;
}

// Refusing to read on is the only way to end a walk that finds no branch.
static uint32_t read_code(void *context, uint64_t address, uint32_t size, uint8_t *buffer) {
    struct full_decoder *full = context;
    if (full->bytes_walked > 2 * MAX_RANGE_SIZE || !keep_going())
        return 0;
    const struct code_view *view = builder_view(full->builder, address);
    size_t got = view ? code_span_read(&view->span, address, buffer, MIN(size, READ_SIZE)) : 0;
    full->bytes_walked += got;
    for (size_t at = 0; full->is_64_bit && at + 4 <= got; at += 4) {
        uint32_t opcode = a64_as_known_branch(load_u32(buffer + at));
        memcpy(buffer + at, &opcode, sizeof opcode);
    }
    // OpenCSD wants four bytes even for a last, 16-bit instruction.
    if (!full->is_64_bit && got == 2 && size >= 4 && t32_size(buffer[1]) == 2) {
        memset(buffer + 2, 0, 2);
        got = 4;
    }
    return (uint32_t)got;
}

// Decodes bytes that have no discontinuity among them, starting afresh at a sync point if OpenCSD gives up.
static void feed(struct full_decoder *full, size_t from, size_t to) {
    const struct piece_bytes *loaded = full->builder->loaded;
    while (from < to && !full->is_stopped && !failed()) {
        size_t stopped_at;
        if (opencsd_run(full->decoder, OCSD_OP_DATA, loaded->bytes.items, from, to, &stopped_at) ||
            full->is_stopped)
            return;
        add_gap(full, NOTE_bad_packet);
        opencsd_signal(full->decoder, OCSD_OP_RESET);
        from = find_sync(loaded, MAX(stopped_at, from + 1), to);
    }
}

static void end_run(struct full_decoder *full, size_t offset, enum note_kind reason) {
    opencsd_signal(full->decoder, OCSD_OP_EOT);
    opencsd_signal(full->decoder, OCSD_OP_RESET);
    builder_reach(full->builder, MAX(offset, full->builder->offset));
    if (!full->is_stopped)
        add_gap(full, reason);
    full->distrust_until = 0;
}

// It is spared what it would fail at, and instrumentation packets, which it may not know.
static void feed_screened_packets(struct full_decoder *full) {
    const struct packets *packets = full->builder->packets;
    size_t from = NO_SYNC_FOUND;
    FOR_EACH (packet, &packets->list) {
        bool is_unsafe =
            from != NO_SYNC_FOUND && opencsd_fails_at(packets, packet, full->builder->flow->unit);
        if (packet->type == PACKET_SYNC && from == NO_SYNC_FOUND)
            from = packet->offset;
        if (packet->type != PACKET_BREAK && packet->type != PACKET_INSTRUMENTATION && !is_unsafe)
            continue;
        feed(full, from, packet->offset);
        if (packet->type != PACKET_INSTRUMENTATION) {
            end_run(full, packet->offset, is_unsafe ? NOTE_old_opencsd : (enum note_kind)packet->value);
            from = NO_SYNC_FOUND;
        } else if (from != NO_SYNC_FOUND) {
            builder_add_instrumentation(full->builder, packet);
            from = packet->offset + INSTRUMENTATION_SIZE;
        }
    }
    feed(full, from, full->builder->loaded->bytes.count);
}

static void feed_old_protocol(struct full_decoder *full) {
    const struct piece_bytes *loaded = full->builder->loaded;
    size_t from = loaded->start, end = loaded->bytes.count;
    FOR_EACH (discontinuity, &loaded->breaks)
        if (discontinuity->at > from && discontinuity->at <= end) {
            feed(full, find_sync(loaded, from, discontinuity->at), discontinuity->at);
            end_run(full, discontinuity->at, discontinuity->reason);
            from = discontinuity->at;
        }
    feed(full, find_sync(loaded, from, end), end);
    if (loaded->reaches_fragment_end)
        end_run(full, end, loaded->piece.chunk->fragment->lost_after ? NOTE_aux_truncated : NOTE_trace_end);
}

void decode_with_opencsd(struct builder *builder) {
    struct full_decoder full = {.builder = builder};
    full.decoder = opencsd_acquire(
        builder->flow->unit,
        (struct opencsd_client){.context = &full, .element = on_element, .read_code = read_code});
    if (!full.decoder) {
        builder_reach(builder, builder->loaded->own_start);
        builder_add_gap(builder, NOTE_unsupported_trace, NULL);
        return;
    }
    opencsd_signal(full.decoder, OCSD_OP_RESET);
    if (is_old_protocol(builder->flow->unit))
        feed_old_protocol(&full);
    else
        feed_screened_packets(&full);
    settle(&full);
    opencsd_release(full.decoder);
}
