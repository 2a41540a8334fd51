// OpenCSD's full decoder, for what the follower does not cover and for decoder=opencsd. It sees only runs of
// packets that have passed the packet parser.
#include "decoder/base/cancellation.h"
#include "decoder/etm/a32.h"
#include "decoder/etm/blocks.h"
#include "decoder/etm/builder.h"
#include "decoder/etm/opencsd.h"

enum { ELEMENTS_PER_POLL = 256, READ_SIZE = 256 };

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
    struct run last_run;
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
    const struct packet *packet;
    for (size_t i = full->last_element_packet + 1;
         full->awaits_address && (packet = packet_at(full, i)) && !is_element(packet); i++)
        if (packet->type == PACKET_ADDRESS) {
            full->next = packet->value;
            full->has_next = true;
            break;
        }
    if (full->has_next)
        builder_arrive(full->builder, full->next);
    full->awaits_address = false;
}

static void add_gap(struct full_decoder *full, enum note_kind reason) {
    settle(full);
    builder_add_gap(full->builder, reason, full->has_next && !full->builder->in_gap ? &full->next : NULL);
    full->has_next = false;
}

static void add_mismatch(struct full_decoder *full, uint64_t address) {
    builder_resume(full->builder, address);
    full->next = address;
    full->has_next = true;
    full->awaits_address = full->saw_address = false;
    add_gap(full, NOTE_mismatch);
    const struct packet *packet;
    size_t i = full->packet + 1;
    while ((packet = packet_at(full, i)) && packet->type != PACKET_ADDRESS)
        i++;
    full->distrust_until = packet ? packet->offset : SIZE_MAX;
}

static uint8_t flags_of(const ocsd_generic_trace_elem *range) {
    bool is_indirect = range->last_i_type == OCSD_INSTR_BR_INDIRECT;
    if (!is_indirect && range->last_i_type != OCSD_INSTR_BR)
        return KIND_NONE;
    ocsd_instr_subtype subtype = range->last_i_subtype;
    unsigned kind = subtype == OCSD_S_INSTR_BR_LINK   ? KIND_CALL
                    : subtype == OCSD_S_INSTR_V8_ERET ? KIND_EXCEPTION_RETURN
                    : subtype != OCSD_S_INSTR_NONE    ? KIND_RETURN
                    : range->last_instr_cond          ? KIND_CONDITIONAL
                                                      : KIND_JUMP;
    return (uint8_t)(kind | (is_indirect ? STEP_INDIRECT : 0) |
                     (range->last_instr_cond ? STEP_CONDITIONAL : 0));
}

static bool direct_target(struct full_decoder *full, struct run run, uint64_t *target) {
    const struct site *site = builder_site(full->builder, run.last);
    uint8_t bytes[4] = {0};
    struct waypoint waypoint;
    if (!site || run.flags & STEP_INDIRECT || !code_span_read(&site->span, run.last, bytes, sizeof bytes))
        return false;
    if (run.isa != ISA_A64)
        return a32_direct_target(run.isa, load_u32(bytes), run.last, target);
    if (!a64_waypoint(load_u32(bytes), false, &waypoint))
        return false;
    *target = run.last + (uint64_t)(int64_t)waypoint.displacement;
    return true;
}

// Without a waypoint before it, as OpenCSD 1.3.3 walks to an exception's address through anything.
static bool is_straight(struct full_decoder *full, struct run run) {
    const struct site *site = builder_site(full->builder, run.start);
    const struct block *block = site && site->blocks && run.isa == ISA_A64 ? block_at(site, run.start) : NULL;
    return !block || !block->has_end || run.last - run.start < block->size;
}

static const struct packet *exception_address(const struct full_decoder *full) {
    return packets_exception_address(full->builder->packets, full->packet);
}

// For ETMv3 OpenCSD reports each instruction on its own, so a range is put together again.
static void join_previous(struct full_decoder *full, struct run *run) {
    struct builder *builder = full->builder;
    const struct run *before = &full->last_run;
    size_t edge = builder->has_ended ? builder->end.row : builder->start.row;
    if (builder->flow->unit->protocol != PROTOCOL_ETM3 || !builder->keeps_ranges ||
        builder->flow->storage.count <= edge ||
        vector_last(&builder->flow->storage)->position + before->count != builder->position ||
        before->flags != KIND_NONE || before->isa != run->isa || !full->has_next || full->next != run->start)
        return;
    builder->flow->storage.count--;
    builder->position -= before->count;
    run->start = before->start;
    run->count += before->count;
}

static void take_range(struct full_decoder *full, const ocsd_generic_trace_elem *element) {
    struct builder *builder = full->builder;
    struct run run = {element->st_addr, element->en_addr - element->last_instr_sz, element->num_instr_range,
                      flags_of(element),
                      element->isa == ocsd_isa_aarch64 ? ISA_A64
                      : element->isa == ocsd_isa_arm   ? ISA_A32
                                                       : ISA_T32};
    const struct packet *return_address = exception_address(full);
    if (run.count == 0 || builder->offset < full->distrust_until)
        return;
    // Before an exception, OpenCSD walks on from wherever it last was, even when it had lost its place.
    if (return_address && builder->in_gap && builder->gap_reason != NOTE_trace_on && !full->saw_address)
        return;
    bool taken = element->last_instr_exec && !return_address;
    uint64_t target = 0;
    bool has_target = (run.flags & STEP_KIND) != KIND_NONE && direct_target(full, run, &target);
    bool must_branch =
        run.isa == ISA_A64 && !return_address && run.flags != KIND_NONE && !(run.flags & STEP_CONDITIONAL);
    bool contradicts =
        (must_branch && !taken && target != element->en_addr) || (return_address && !is_straight(full, run));
    if (run.count > MAX_RANGE_SIZE / 4 || (return_address && return_address->value < run.start) ||
        (contradicts && !builder->trusts_code)) {
        add_mismatch(full, run.start);
        return;
    }
    if (full->has_next && full->next != run.start && !builder->in_gap && run.isa == ISA_A64)
        add_gap(full, NOTE_mismatch);
    run.flags = return_address ? KIND_NONE : run.flags;
    join_previous(full, &run);
    builder_add_run(builder, run, taken);
    bool jumps = taken && run.flags != KIND_NONE;
    full->has_next = !jumps || has_target;
    full->awaits_address = !full->has_next;
    full->next = jumps ? target : element->en_addr;
    full->last_run = run;
    full->last_element_packet = full->packet;
    if (element->has_cc)
        builder_add_cycles(builder, element->cycle_count);
    if (contradicts)
        add_gap(full, NOTE_mismatch);
}

static void take_exception(struct full_decoder *full, const ocsd_generic_trace_elem *element) {
    struct builder *builder = full->builder;
    bool is_call = exception_is_call(builder->flow->unit, element->exception_number);
    uint64_t address = element->excep_ret_addr ? element->en_addr : full->next;
    bool has_address = element->excep_ret_addr || full->has_next;
    if (element->excep_ret_addr &&
        (element->excep_ret_addr_br_tgt || (!builder->in_gap && !full->has_next) || full->saw_address))
        builder_resume(builder, address);
    settle(full);
    if (is_call)
        address -= full->last_run.isa == ISA_T32 && address - full->last_run.last == 2 ? 2 : 4;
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
        (full->builder->in_gap && exception_address(full) && !full->saw_address))
        return;
    builder_add_missing_code(full->builder, address);
    full->has_next = full->awaits_address = false;
}

static void take_element(struct full_decoder *full, const ocsd_generic_trace_elem *element) {
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE: take_range(full, element); break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION: take_exception(full, element); break;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT: take_context(full, element); break;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC: take_missing_code(full, element->st_addr); break;
    case OCSD_GEN_TRC_ELEM_TIMESTAMP: builder_add_timestamp(full->builder, element->timestamp); break;
    case OCSD_GEN_TRC_ELEM_CYCLE_COUNT: builder_add_cycles(full->builder, element->cycle_count); break;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        builder_resume(full->builder, element->st_addr);
        builder_add_gap(full->builder, NOTE_unknown_path, &element->st_addr);
        full->has_next = full->awaits_address = false;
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
}

static bool on_element(void *context, uint32_t index, const ocsd_generic_trace_elem *element) {
    struct full_decoder *full = context;
    struct builder *builder = full->builder;
    for (const struct packet *packet; (packet = packet_at(full, full->packet)) && packet->offset < index;
         full->packet++)
        full->saw_address = packet->type == PACKET_ADDRESS || (full->saw_address && !is_element(packet));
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
    const struct site *site = full->bytes_walked > 2 * MAX_RANGE_SIZE || !keep_going()
                                  ? NULL
                                  : builder_site(full->builder, address);
    size_t got = site ? code_span_read(&site->span, address, buffer, MIN(size, READ_SIZE)) : 0;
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

// Before 1.4.1, a mispredict that drops an address makes OpenCSD leak it, or read past the end of its queue.
static void feed_screened_packets(struct full_decoder *full) {
    const struct packets *packets = full->builder->packets;
    size_t from = NO_SYNC_FOUND;
    FOR_EACH (packet, &packets->list) {
        bool is_unsafe = !OPENCSD_AT_LEAST(1, 4, 1) && from != NO_SYNC_FOUND &&
                         mispredict_may_drop_address(packets, packet, full->builder->flow->unit);
        if (packet->type == PACKET_SYNC && from == NO_SYNC_FOUND)
            from = packet->offset;
        if (packet->type != PACKET_BREAK && packet->type != PACKET_INSTRUMENTATION && !is_unsafe)
            continue;
        feed(full, from, packet->offset);
        if (packet->type != PACKET_INSTRUMENTATION)
            end_run(full, packet->offset, is_unsafe ? NOTE_old_opencsd : (enum note_kind)packet->value);
        from = packet->type == PACKET_INSTRUMENTATION && from != NO_SYNC_FOUND
                   ? packet->offset + INSTRUMENTATION_SIZE
                   : NO_SYNC_FOUND;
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
    full.decoder =
        opencsd_acquire(builder->flow->unit, (struct opencsd_client){&full, NULL, on_element, read_code});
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
