#include "decoder/etm/packets.h"

#include "decoder/base/cancellation.h"
#include "decoder/etm/opencsd.h"

enum { INSTRUMENTATION_HEADER = 0x09, MOST_PER_PACKET = 4 };
#define BYTES_PER_POLL (256 * KIB)

struct parser {
    struct packets *packets;
    const struct piece_bytes *loaded;
    const struct trace_unit *unit;
    bool keeps_all, expects_address, has_info, awaits_marker;
    // Why the parser paused, and where.
    bool met_instrumentation;
    enum note_kind trouble;
    uint32_t trouble_at;
};

static void add(struct parser *parser, struct packet packet) {
    parser->packets->list.items[parser->packets->list.count++] = packet;
}

static bool pause_at(struct parser *parser, uint32_t index, enum note_kind trouble) {
    parser->trouble = trouble;
    parser->trouble_at = index;
    return false;
}

static void add_context(struct parser *parser, struct packet packet, const etmv4_context_t *context) {
    packet.type = context->updated ? PACKET_CONTEXT : PACKET_OTHER;
    packet.value =
        (context->updated_v ? (uint64_t)context->VMID << 32 : 0) | (context->updated_c ? context->ctxtID : 0);
    packet.detail = (uint8_t)(context->EL | context->SF * CONTEXT_64_BIT | context->NS * CONTEXT_NONSECURE |
                              context->NSE * CONTEXT_NSE | context->updated_c * CONTEXT_HAS_ID |
                              context->updated_v * CONTEXT_HAS_VMID);
    parser->packets->needs_full_decoder |= context->updated && !context->SF;
    add(parser, packet);
}

static void add_address(struct parser *parser, struct packet packet, enum packet_type type,
                        const ocsd_etmv4_i_pkt *parsed) {
    add(parser, (struct packet){parsed->v_addr.val, packet.offset, (uint8_t)type, parsed->v_addr_ISA,
                                packet.wire_type});
    parser->packets->needs_full_decoder |= parsed->v_addr_ISA;
    parser->expects_address = false;
}

static void add_atoms(struct parser *parser, struct packet packet, const ocsd_pkt_atom *atoms) {
    add(parser, (struct packet){atoms->En_bits, packet.offset, PACKET_ATOMS, atoms->num, packet.wire_type});
    parser->packets->atom_count += atoms->num;
}

static void add_value(struct parser *parser, struct packet packet, enum packet_type type, uint64_t value) {
    packet.type = (uint8_t)type;
    packet.value = value;
    add(parser, packet);
}

// Format 2's commit count is worked out here, because OpenCSD before 1.6.1 takes its flag from the wrong
// byte.
static void add_cycles(struct parser *parser, struct packet packet, const ocsd_etmv4_i_pkt *parsed) {
    const uint8_t *bytes = parser->loaded->bytes.items + packet.offset;
    bool carries_commits =
        parser->unit->idr8 && !(bits_of(parser->unit->idr0, 29, 29) && bits_of(parser->unit->idr0, 7, 7));
    if (carries_commits && parsed->type == ETM4_PKT_I_CCNT_F2)
        add_value(parser, packet, PACKET_COMMIT,
                  (uint32_t)(bytes[1] >> 4) + (bytes[0] & 1 ? parser->unit->idr8 - 15 : 1));
    else if (carries_commits)
        add_value(parser, packet, PACKET_COMMIT, parsed->commit_elements);
    add_value(parser, packet, PACKET_CYCLES, parsed->cycle_count);
}

static bool add_cancel(struct parser *parser, struct packet packet, const ocsd_etmv4_i_pkt *parsed) {
    if (!parser->unit->idr8)
        return pause_at(parser, packet.offset, NOTE_bad_packet);
    if (parsed->atom.num)
        add_atoms(parser, packet, &parsed->atom);
    add_value(parser, packet, PACKET_CANCEL, parsed->cancel_elements);
    if (parsed->type != ETM4_PKT_I_CANCEL_F1)
        add_value(parser, packet, PACKET_MISPREDICT, 0);
    return true;
}

static void add_exception(struct parser *parser, struct packet packet, const ocsd_etmv4_i_pkt *parsed) {
    parser->expects_address = parsed->type == ETM4_PKT_I_EXCEPT;
    packet.detail =
        !parser->expects_address ? EXCEPTION_HAS_NO_ADDRESS : parsed->exception_info.addr_interp == 2;
    add_value(parser, packet, PACKET_EXCEPTION, parsed->exception_info.exceptionType);
}

static bool add_timestamp(struct parser *parser, struct packet packet, const ocsd_etmv4_i_pkt *parsed) {
    add_value(parser, packet, parser->awaits_marker && !parser->keeps_all ? PACKET_OTHER : PACKET_TIMESTAMP,
              parsed->ts.timestamp);
    return true;
}

static bool add_unusual(struct parser *parser, struct packet packet, const ocsd_etmv4_i_pkt *parsed) {
    bool is_ete = parser->unit->protocol == PROTOCOL_ETE;
    // OpenCSD before 1.4 does not know this packet, and later ones only from ETE 1.3 on.
    if (is_ete && parser->loaded->bytes.items[packet.offset] == INSTRUMENTATION_HEADER &&
        bits_of(parser->unit->devarch, 19, 16) >= 3) {
        parser->met_instrumentation = true;
        return pause_at(parser, packet.offset, NOTE_bad_packet);
    }
    if (parsed->type == ETM4_PKT_I_INCOMPLETE_EOT)
        return pause_at(parser, packet.offset, NOTE_cut_packet);
    if (parsed->type >= ETM4_PKT_I_NOTSYNC)
        return pause_at(parser, packet.offset, NOTE_bad_packet);
    parser->awaits_marker &= parsed->type != ETE_PKT_I_TS_MARKER;
    if (parser->keeps_all)
        add_value(parser, packet, PACKET_OTHER, parsed->type == ETM4_PKT_I_EVENT ? parsed->event_val : 0);
    return true;
}

static bool is_address(ocsd_etmv4_i_pkt_type type) {
    return type > ETM4_PKT_I_CTXT && type <= ETM4_PKT_I_ADDR_L_64IS1 && type != ETE_PKT_I_TS_MARKER;
}

__attribute__((noinline)) static bool add_other_than_atoms(struct parser *parser, struct packet packet,
                                                           const ocsd_etmv4_i_pkt *parsed) {
    if (is_address(parsed->type)) {
        if (parsed->type <= ETM4_PKT_I_ADDR_CTXT_L_64IS1)
            add_context(parser, packet, &parsed->context);
        add_address(parser, packet, PACKET_ADDRESS, parsed);
        return true;
    }
    switch (parsed->type) {
    case ETM4_PKT_I_TIMESTAMP: return add_timestamp(parser, packet, parsed);
    case ETM4_PKT_I_CTXT: add_context(parser, packet, &parsed->context); return true;
    case ETE_PKT_I_SRC_ADDR_MATCH ... ETE_PKT_I_SRC_ADDR_L_64IS1:
        add_address(parser, packet, PACKET_SOURCE_ADDRESS, parsed);
        return true;
    case ETM4_PKT_I_EXCEPT:
    case ETE_PKT_I_PE_RESET:
    case ETE_PKT_I_TRANS_FAIL: add_exception(parser, packet, parsed); return true;
    case ETM4_PKT_I_CCNT_F2 ... ETM4_PKT_I_CCNT_F3: add_cycles(parser, packet, parsed); return true;
    case ETM4_PKT_I_ASYNC: add_value(parser, packet, PACKET_SYNC, 0); return true;
    case ETM4_PKT_I_TRACE_INFO:
        parser->has_info = true;
        add_value(parser, packet, PACKET_TRACE_INFO, parsed->curr_spec_depth);
        return parsed->curr_spec_depth <= parser->unit->idr8 ||
               pause_at(parser, packet.offset, NOTE_bad_packet);
    case ETM4_PKT_I_TRACE_ON: add_value(parser, packet, PACKET_TRACE_ON, 0); return true;
    case ETM4_PKT_I_Q:
        parser->packets->needs_full_decoder = true;
        parser->expects_address = !parsed->Q_pkt.addr_present;
        add_value(parser, packet, PACKET_Q, parsed->Q_pkt.q_count);
        return true;
    case ETM4_PKT_I_COMMIT: add_value(parser, packet, PACKET_COMMIT, parsed->commit_elements); return true;
    case ETM4_PKT_I_CANCEL_F1 ... ETM4_PKT_I_CANCEL_F3: return add_cancel(parser, packet, parsed);
    case ETE_PKT_I_TRANS_ST: add_value(parser, packet, PACKET_TRANSACTION_START, 0); return true;
    case ETM4_PKT_I_OVERFLOW:
    case ETM4_PKT_I_DISCARD:
        add_value(parser, packet, PACKET_OTHER, 0);
        return parser->keeps_all ||
               pause_at(parser, packet.offset,
                        parsed->type == ETM4_PKT_I_OVERFLOW ? NOTE_overflow : NOTE_discard);
    default: return add_unusual(parser, packet, parsed);
    }
}

// Nothing may come between an exception and its address.
static bool is_in_sequence(const struct parser *parser, ocsd_etmv4_i_pkt_type type) {
    if (type >= ETM4_PKT_I_NOTSYNC && type <= ETM4_PKT_I_RESERVED_CFG)
        return true;
    return !parser->expects_address || is_address(type);
}

static bool on_packet(void *context, uint32_t index, const void *raw) {
    struct parser *parser = context;
    const ocsd_etmv4_i_pkt *parsed = raw;
    struct packet packet = {.offset = index, .wire_type = (uint16_t)parsed->type};
    bool is_atoms = parsed->type >= ETM4_PKT_I_ATOM_F6 && parsed->type <= ETM4_PKT_I_ATOM_F3;
    if (!vector_reserve(&parser->packets->list, MOST_PER_PACKET))
        return false;
    if (is_atoms && !parser->expects_address && parser->has_info) {
        add_atoms(parser, packet, &parsed->atom);
        return true;
    }
    if (!is_in_sequence(parser, parsed->type))
        return pause_at(parser, index, NOTE_bad_packet);
    if (parser->has_info || parsed->type == ETM4_PKT_I_ASYNC || parsed->type == ETM4_PKT_I_TRACE_INFO ||
        parsed->type >= ETM4_PKT_I_NOTSYNC)
        return add_other_than_atoms(parser, packet, parsed);
    // Until Trace Info the packets mean nothing.
    if (parser->keeps_all)
        add_value(parser, packet, PACKET_OTHER, 0);
    return true;
}

static bool add_break(struct parser *parser, size_t at, enum note_kind reason, bool ends_fragment) {
    __auto_type list = &parser->packets->list;
    // An exception that lost its address goes too.
    while (parser->expects_address && !parser->keeps_all && list->count &&
           vector_last(list)->type != PACKET_SYNC) {
        parser->expects_address =
            vector_last(list)->type != PACKET_EXCEPTION && vector_last(list)->type != PACKET_Q;
        at = list->items[--list->count].offset;
    }
    parser->expects_address = parser->has_info = false;
    return vector_push(
        list, (struct packet){reason, (uint32_t)at, PACKET_BREAK, ends_fragment, ETM4_PKT_I_BAD_SEQUENCE});
}

// Parses from a sync point until `end` or trouble. True if it got to `end`.
static bool parse_run(struct parser *parser, struct opencsd *decoder, size_t at, size_t end) {
    const uint8_t *bytes = parser->loaded->bytes.items;
    opencsd_signal(decoder, OCSD_OP_RESET);

    while (at < end && keep_going()) {
        parser->met_instrumentation = false;
        pause_at(parser, (uint32_t)at, NOTE_bad_packet);
        if (opencsd_run(decoder, OCSD_OP_DATA, bytes, at, MIN(end, at + BYTES_PER_POLL), &at))
            continue;
        if (!parser->met_instrumentation || failed())
            return false;
        at = parser->trouble_at + INSTRUMENTATION_SIZE;
        if (at > end)
            return pause_at(parser, parser->trouble_at, NOTE_cut_packet);
        add(parser, (struct packet){load_u64(bytes + at - 8), parser->trouble_at, PACKET_INSTRUMENTATION,
                                    bytes[at - 9], INSTRUMENTATION_HEADER});
    }
    // The end flushes out a cut packet, but OpenCSD does not pass on the pause that this asks for.
    return !failed() && opencsd_signal(decoder, OCSD_OP_EOT) && parser->trouble != NOTE_cut_packet &&
           (!parser->expects_address || pause_at(parser, (uint32_t)end, NOTE_cut_packet));
}

// Parses bytes that have no discontinuity among them. `*cut_at` is where a packet that the end cuts starts.
static bool parse_stretch(struct parser *parser, struct opencsd *decoder, size_t from, size_t end,
                          size_t *cut_at) {
    *cut_at = end;
    for (size_t sync; !failed() && (sync = find_sync(parser->loaded, from, end)) != NO_SYNC_FOUND &&
                      sync + SYNC_SIZE <= end;) {
        if (parse_run(parser, decoder, sync, end) || failed())
            break;
        if (parser->trouble == NOTE_cut_packet) {
            *cut_at = parser->trouble_at;
            break;
        }
        add_break(parser, parser->trouble_at, parser->trouble, false);
        from = MAX(sync + SYNC_SIZE, (size_t)parser->trouble_at + 1);
    }
    return !failed();
}

static bool parse_all(struct parser *parser, struct opencsd *decoder, size_t end) {
    const struct piece_bytes *loaded = parser->loaded;
    size_t from = loaded->start, cut_at;
    FOR_EACH (discontinuity, &loaded->breaks) {
        if (discontinuity->at < from || discontinuity->at > end ||
            (discontinuity->at == from && !loaded->opens_fragment))
            continue;
        if (!parse_stretch(parser, decoder, from, discontinuity->at, &cut_at) ||
            !add_break(parser, cut_at, discontinuity->reason, false))
            return false;
        from = discontinuity->at;
    }
    if (!parse_stretch(parser, decoder, from, end, &cut_at))
        return false;
    const struct fragment *fragment = loaded->piece.chunk->fragment;
    bool is_cut =
        cut_at < end || parser->expects_address || (!fragment->raw && fragment->bytes.size % FRAME_SIZE);
    enum note_kind reason = fragment->lost_after ? NOTE_aux_truncated
                            : is_cut             ? NOTE_cut_packet
                                                 : NOTE_trace_end;
    bool is_end = loaded->reaches_fragment_end && end == loaded->bytes.count;
    return (!is_end && !parser->expects_address) || add_break(parser, cut_at, reason, is_end);
}

bool packets_parse(struct packets *packets, const struct piece_bytes *loaded, size_t end, bool keep_all) {
    const struct trace_unit *unit = loaded->piece.unit;
    // The marker comes once per trace session, so only a fragment's first piece can wait for it.
    bool has_markers =
        unit->protocol == PROTOCOL_ETE && bits_of(unit->devarch, 19, 16) >= 1 && bits_of(unit->idr0, 23, 23);
    struct parser parser = {packets, loaded, unit, keep_all,
                            .awaits_marker = has_markers && loaded->opens_fragment};
    *packets = (struct packets){.needs_full_decoder = is_old_protocol(unit) || unit->profile == 'M'};
    if (is_old_protocol(unit))
        return true;
    end = MIN(end, loaded->bytes.count);
    struct opencsd *decoder =
        opencsd_acquire(unit, (struct opencsd_client){.context = &parser, .packet = on_packet});
    if (!decoder)
        return !failed() && add_break(&parser, loaded->own_start, NOTE_unsupported_trace, true);
    bool ok = vector_borrow(loaded->piece.stream->input->recycler, &packets->list,
                            end - loaded->start + MOST_PER_PACKET) &&
              parse_all(&parser, decoder, end);
    opencsd_release(decoder);
    return ok;
}

void packets_free(struct packets *packets, const struct piece_bytes *loaded) {
    vector_return(loaded->piece.stream->input->recycler, &packets->list);
}

const struct packet *packets_exception_address(const struct packets *packets, size_t index) {
    const struct packet *list = packets->list.items;
    if (index >= packets->list.count || list[index].type != PACKET_EXCEPTION ||
        list[index].detail & EXCEPTION_HAS_NO_ADDRESS)
        return NULL;
    for (size_t next = index + 1; next < MIN(index + 3, packets->list.count); next++)
        if (list[next].type == PACKET_ADDRESS)
            return &list[next];
    return NULL;
}
