#include "decoder/etm/packets.h"

#include "decoder/base/cancellation.h"
#include "decoder/etm/wire.h"

enum { BYTES_PER_POLL = 16384, LONGEST_COMMON_PACKET = 9, MOST_ATOMS_ON_WIRE = 24 };

// Where parsing stopped, and why. The end of the bytes is NOTE_trace_end.
struct stop {
    size_t at;
    enum note_kind reason;
};

// The state between two packets.
struct parser {
    struct packets *packets;
    const struct piece_bytes *loaded;
    enum parse_mode mode;
    struct wire_state wire;
    bool has_info;        // until Trace Info, packets mean nothing
    bool expects_address; // after an exception or a Q element
    bool awaits_marker;   // until it comes, timestamps mean nothing
    uint64_t uncommitted; // elements
};

unsigned packet_elements(const struct packet *packet, const struct trace_unit *unit) {
    switch (packet->type) {
    case PACKET_ATOMS: return packet->detail;
    case PACKET_EXCEPTION:
    case PACKET_SOURCE_ADDRESS:
    case PACKET_Q: return 1;
    case PACKET_EXCEPTION_RETURN:
    case PACKET_FUNCTION_RETURN: return unit->profile == 'M';
    case PACKET_TRANSACTION_START: return !(unit->idr0 & TRCIDR0_COMMTRANS);
    default: return 0;
    }
}

// To commit or cancel more elements than are open proves damage.
static bool count_elements(struct parser *parser, const struct packet *packet) {
    const struct trace_unit *unit = parser->wire.unit;
    if (packet->type == PACKET_TRACE_INFO) {
        parser->uncommitted = packet->value;
        return packet->value <= unit->idr8;
    }
    if (packet->type != PACKET_COMMIT && packet->type != PACKET_CANCEL) {
        parser->uncommitted = MIN(parser->uncommitted + packet_elements(packet, unit), unit->idr8);
        return true;
    }
    if (packet->value > parser->uncommitted)
        return false;
    parser->uncommitted -= packet->value;
    return true;
}

// Nothing may come between an exception or a Q element and its address.
static bool is_in_sequence(struct parser *parser, const struct packet *parsed, size_t count) {
    const struct packet *last = &parsed[count - 1];
    if (parser->expects_address && (last->type != PACKET_ADDRESS || parsed->type == PACKET_Q))
        return false;
    parser->expects_address = last->type == PACKET_Q ||
                              (last->type == PACKET_EXCEPTION && !(last->detail & EXCEPTION_HAS_NO_ADDRESS));
    for (size_t i = 0; i < count; i++)
        if (!count_elements(parser, &parsed[i]))
            return false;
    return true;
}

// A unit that has just been switched on can send an old address after Trace Info. Nothing ran there. Trace On
// shows that, and so does a new start before the context that a true address would have had.
static void drop_left_over_address(struct packets *packets, bool is_at_trace_on) {
    enum { LONGEST_PREAMBLE = 8 };
    struct packet *list = packets->list.items, *address = NULL;
    for (size_t i = packets->list.count; i-- > 0 && packets->list.count - i <= LONGEST_PREAMBLE;) {
        enum packet_type type = list[i].type;
        bool may_lie_between =
            type == PACKET_TIMESTAMP || type == PACKET_CYCLES || (type == PACKET_CONTEXT && is_at_trace_on);
        if (type == PACKET_TRACE_INFO && address)
            address->type = PACKET_OTHER;
        if (type == PACKET_ADDRESS && !address)
            address = &list[i];
        else if (!may_lie_between)
            return;
    }
}

static void keep(struct parser *parser, struct packet packet) {
    struct packets *packets = parser->packets;
    if (parser->mode != PARSE_TO_LIST) {
        if (packet.type == PACKET_OTHER || (packet.type == PACKET_TIMESTAMP && parser->awaits_marker))
            return;
        if (packet.type == PACKET_TRACE_ON || packet.type == PACKET_SYNC)
            drop_left_over_address(packets, packet.type == PACKET_TRACE_ON);
    }
    if (packet.type == PACKET_ATOMS)
        packets->atom_count += packet.detail;
    packets->list.items[packets->list.count++] = packet;
}

// Parses the packet at `stop->at` and moves on. False, with the reason in `stop`, if it ends the run.
static bool parse_packet(struct parser *parser, struct stop *stop, size_t end) {
    const uint8_t *bytes = parser->loaded->bytes.items + stop->at;
    struct reader reader = reader_of(bytes, end - stop->at);
    struct packet parsed[MOST_PER_WIRE_PACKET];
    size_t count = wire_read_packet(&parser->wire, &reader, parsed);
    stop->reason = reader.overrun ? NOTE_cut_packet : NOTE_bad_packet;
    if (reader.overrun || count == 0)
        return false;
    if (parsed->type == PACKET_BREAK && parser->has_info && parser->mode != PARSE_TO_LIST) {
        stop->reason = (enum note_kind)parsed->value;
        return false;
    }
    parser->has_info |= parsed->type == PACKET_TRACE_INFO;
    parser->awaits_marker &= bytes[0] != HEADER_TIMESTAMP_MARKER;
    if (parsed->type == PACKET_BREAK || (!parser->has_info && parsed->type != PACKET_SYNC)) {
        parsed[0] = (struct packet){.type = PACKET_OTHER};
        count = 1;
        parser->expects_address = false;
    } else if (!is_in_sequence(parser, parsed, count)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        parsed[i].offset = (uint32_t)stop->at;
        keep(parser, parsed[i]);
    }
    stop->at = end - reader.left;
    return true;
}

// Joins the atom packets from `at` on, and returns where they end.
static inline size_t join_atoms(const uint8_t *bytes, size_t at, size_t limit, struct packet *joined) {
    uint64_t outcomes = 0;
    unsigned count = 0;
    joined->offset = (uint32_t)at;
    do {
        struct atom_pattern atoms = atom_patterns[bytes[at++] - FIRST_ATOM_HEADER];
        outcomes |= (uint64_t)atoms.outcomes << count;
        count += atoms.count;
    } while (bytes[at] >= FIRST_ATOM_HEADER && at < limit &&
             count <= MOST_ATOMS_IN_PACKET - MOST_ATOMS_ON_WIRE);
    joined->value = outcomes;
    joined->type = PACKET_ATOMS;
    joined->detail = (uint8_t)count;
    return at;
}

// Nearly all packets are atoms, or addresses of A64 code, and those need no checks. Takes them while they
// start before `limit`, and returns where it stopped.
static size_t parse_common_packets(struct parser *parser, size_t at, size_t limit) {
    const uint8_t *bytes = parser->loaded->bytes.items;
    struct packets *packets = parser->packets;
    struct packet *next = packets->list.items + packets->list.count;
    struct wire_state wire = parser->wire;
    size_t atom_count = 0;
    for (; at < limit; next++) {
        uint8_t header = bytes[at];
        if (header >= FIRST_ATOM_HEADER) {
            at = join_atoms(bytes, at, limit, next);
            atom_count += next->detail;
            continue;
        }
        uint64_t address;
        size_t size;
        if (header == HEADER_SHORT_ADDRESS) {
            address = wire_short_address(wire.addresses[0], bytes[at + 1], bytes[at + 2]);
            size = 2U + (bytes[at + 1] >> 7);
        } else if (header == HEADER_64_BIT_ADDRESS) {
            address = wire_long_address(load_u64(bytes + at + 1));
            size = 9;
        } else if (header == HEADER_32_BIT_ADDRESS) {
            address =
                (wire.addresses[0] & ~(uint64_t)UINT32_MAX) | wire_long_address(load_u32(bytes + at + 1));
            size = 5;
        } else {
            break;
        }
        wire_remember_address(&wire, address);
        *next = (struct packet){.value = address, .offset = (uint32_t)at, .type = PACKET_ADDRESS};
        at += size;
    }
    parser->wire = wire;
    packets->atom_count += atom_count;
    packets->list.count = (size_t)(next - packets->list.items);
    return at;
}

// Atoms are not joined across the offsets at which rows change their owner.
static size_t common_packets_limit(const struct parser *parser, size_t at, size_t end) {
    const struct piece_bytes *loaded = parser->loaded;
    if (parser->mode != PARSE_TO_FOLLOW || !parser->has_info || parser->expects_address ||
        parser->wire.is_32_bit || parser->wire.unit->idr8 || end < LONGEST_COMMON_PACKET)
        return at;
    size_t edge = at < loaded->own_start ? loaded->own_start : loaded->own_end;
    return MIN(end - LONGEST_COMMON_PACKET, at < edge ? edge : SIZE_MAX);
}

// Parses from a sync point until `end` or trouble.
static struct stop parse_run(struct parser *parser, size_t sync, size_t end) {
    struct stop stop = {.at = sync};
    parser->wire = (struct wire_state){.unit = parser->wire.unit};
    while (stop.at < end) {
        size_t poll = MIN(end, stop.at + BYTES_PER_POLL);
        if (!keep_going() || !vector_reserve(&parser->packets->list, (poll - stop.at) * MOST_PER_WIRE_PACKET))
            break;
        while (stop.at < poll) {
            size_t limit = MIN(poll, common_packets_limit(parser, stop.at, end));
            if (stop.at < limit)
                stop.at = parse_common_packets(parser, stop.at, limit);
            if (stop.at < poll && !parse_packet(parser, &stop, end))
                return stop;
        }
    }
    stop.reason = parser->expects_address ? NOTE_cut_packet : NOTE_trace_end;
    return stop;
}

static bool add_break(struct parser *parser, size_t at, enum note_kind reason, bool ends_fragment) {
    __auto_type list = &parser->packets->list;
    // An exception or a Q element that lost its address goes too.
    if (parser->expects_address && parser->mode != PARSE_TO_LIST && list->count)
        at = list->items[--list->count].offset;
    if (parser->mode != PARSE_TO_LIST)
        drop_left_over_address(parser->packets, false);
    parser->expects_address = false;
    parser->has_info = false;
    struct packet packet = {
        .value = reason, .offset = (uint32_t)at, .type = PACKET_BREAK, .detail = ends_fragment};
    return vector_push(list, packet);
}

// Parses bytes that have no discontinuity among them. Returns `end`, or the start of a packet that it cuts.
static size_t parse_stretch(struct parser *parser, size_t from, size_t end) {
    while (!failed()) {
        size_t sync = find_sync(parser->loaded, from, end);
        if (sync == NO_SYNC_FOUND || sync + SYNC_SIZE > end)
            break;
        struct stop stop = parse_run(parser, sync, end);
        if (stop.reason == NOTE_trace_end || stop.reason == NOTE_cut_packet)
            return stop.at;
        add_break(parser, stop.at, stop.reason, false);
        from = MAX(sync + SYNC_SIZE, stop.at + 1);
    }
    return end;
}

static enum note_kind reason_for_end(const struct fragment *fragment, bool is_cut) {
    if (fragment->lost_after)
        return NOTE_aux_truncated;
    bool has_part_of_frame = !fragment->raw && fragment->bytes.size % FRAME_SIZE;
    return is_cut || has_part_of_frame ? NOTE_cut_packet : NOTE_trace_end;
}

static void parse_all(struct parser *parser, size_t end) {
    const struct piece_bytes *loaded = parser->loaded;
    size_t from = loaded->start;
    FOR_EACH (discontinuity, &loaded->breaks) {
        bool is_before = discontinuity->at < from || (discontinuity->at == from && !loaded->opens_fragment);
        if (is_before || discontinuity->at > end)
            continue;
        add_break(parser, parse_stretch(parser, from, discontinuity->at), discontinuity->reason, false);
        from = discontinuity->at;
    }
    size_t stopped_at = parse_stretch(parser, from, end);
    bool ends_fragment = loaded->reaches_fragment_end && end == loaded->bytes.count;
    bool is_cut = stopped_at < end || parser->expects_address;
    if (ends_fragment || parser->expects_address)
        add_break(parser, stopped_at, reason_for_end(loaded->piece.chunk->fragment, is_cut), ends_fragment);
}

bool packets_parse(struct packets *packets, const struct piece_bytes *loaded, size_t end,
                   enum parse_mode mode) {
    const struct trace_unit *unit = loaded->piece.unit;
    *packets = (struct packets){0};
    end = MIN(end, loaded->bytes.count);
    if (is_old_protocol(unit))
        return packets_find_old_timestamps(packets, loaded, end);
    // The marker comes once per trace session, so only a fragment's first piece can wait for it.
    struct parser parser = {.packets = packets,
                            .loaded = loaded,
                            .mode = mode,
                            .wire.unit = unit,
                            .awaits_marker = unit_has_timestamp_markers(unit) && loaded->opens_fragment};
    size_t likely_count = MIN(end, CHUNK_SIZE) + BYTES_PER_POLL * MOST_PER_WIRE_PACKET;
    if (vector_borrow(loaded->piece.stream->input->recycler, &packets->list, likely_count))
        parse_all(&parser, end);
    return !failed();
}

void packets_free(struct packets *packets, const struct piece_bytes *loaded) {
    vector_return(loaded->piece.stream->input->recycler, &packets->list);
}

const struct packet *packets_address_after(const struct packets *packets, size_t index) {
    const struct packet *list = packets->list.items;
    if (list[index].type == PACKET_EXCEPTION && list[index].detail & EXCEPTION_HAS_NO_ADDRESS)
        return NULL;
    for (size_t next = index + 1; next < MIN(index + 3, packets->list.count); next++)
        if (list[next].type == PACKET_ADDRESS)
            return &list[next];
    return NULL;
}
