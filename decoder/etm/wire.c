#include "decoder/etm/wire.h"

enum { MORE = 0x80 };

// Format 6 is `n` + 3 times E, then one more atom.
#define ENDING_IN(last, n)                                                                                   \
    { ((1U << ((n) + 3)) - 1) | (last) << ((n) + 3), (n) + 4 }
#define SEVEN(last, n)                                                                                       \
    ENDING_IN(last, n), ENDING_IN(last, (n) + 1), ENDING_IN(last, (n) + 2), ENDING_IN(last, (n) + 3),        \
        ENDING_IN(last, (n) + 4), ENDING_IN(last, (n) + 5), ENDING_IN(last, (n) + 6)

// clang-format off
const struct atom_pattern atom_patterns[] = {
    SEVEN(1U, 0), SEVEN(1U, 7), SEVEN(1U, 14),                      // format 6
    {0x00, 5}, {0x0a, 5}, {0x15, 5},                                // format 5
    {0, 2}, {1, 2}, {2, 2}, {3, 2},                                 // format 2
    {0xe, 4}, {0x0, 4}, {0xa, 4}, {0x5, 4},                         // format 4
    SEVEN(0U, 0), SEVEN(0U, 7), SEVEN(0U, 14),                      // format 6
    {0x1e, 5},                                                      // format 5
    {0, 1}, {1, 1},                                                 // format 1
    {0, 3}, {1, 3}, {2, 3}, {3, 3}, {4, 3}, {5, 3}, {6, 3}, {7, 3}, // format 3
};
// clang-format on

enum address_form { ADDRESS_EXACT, ADDRESS_SHORT, ADDRESS_32_BIT, ADDRESS_64_BIT };

// A packet while it is read.
struct reading {
    struct wire_state *state;
    struct reader *reader;
    struct packet *parsed;
    size_t count;
};

static bool add(struct reading *reading, enum packet_type type, uint64_t value, unsigned detail) {
    reading->parsed[reading->count++] =
        (struct packet){.value = value, .type = (uint8_t)type, .detail = (uint8_t)detail};
    return true;
}

static uint8_t read_byte(struct reading *reading) {
    const uint8_t *byte = read_bytes(reading->reader, 1);
    return byte ? *byte : 0;
}

// Seven bits a byte, for as long as the eighth says that more follow. No field has more than 32 bits.
static uint32_t read_number(struct reading *reading) {
    uint32_t value = 0;
    uint8_t byte = MORE;
    for (unsigned shift = 0; byte & MORE; shift = MIN(shift + 7, 32)) {
        byte = read_byte(reading);
        value |= (uint32_t)((uint64_t)(byte & ~MORE) << shift);
    }
    return value;
}

static bool read_extension(struct reading *reading) {
    uint8_t kind = read_byte(reading);
    if (kind == EXTENSION_DISCARD || kind == EXTENSION_OVERFLOW)
        return add(reading, PACKET_BREAK, kind == EXTENSION_DISCARD ? NOTE_discard : NOTE_overflow, 0);
    for (size_t zeros = 2; kind == EXTENSION_SYNC && zeros < SYNC_SIZE - 1; zeros++)
        kind = read_byte(reading);
    return kind == EXTENSION_SYNC && read_byte(reading) == 0x80 && add(reading, PACKET_SYNC, 0, 0);
}

static bool read_trace_info(struct reading *reading) {
    enum { INFO, KEY, SPECULATION_DEPTH, CYCLE_THRESHOLD, COMMIT_WINDOW, SECTIONS };
    uint32_t present = read_number(reading), sections[SECTIONS] = {0};
    for (unsigned i = 0; i < SECTIONS; i++)
        if (present >> i & 1)
            sections[i] = read_number(reading);
    struct wire_state *state = reading->state;
    memset(state->addresses, 0, sizeof state->addresses);
    state->timestamp = 0;
    state->cycle_threshold = sections[CYCLE_THRESHOLD];
    return add(reading, PACKET_TRACE_INFO, sections[SPECULATION_DEPTH], 0);
}

// It replaces only the low bits that it sends. A ninth byte has eight.
static bool read_timestamp(struct reading *reading, bool has_cycles) {
    uint64_t value = reading->state->timestamp;
    uint8_t byte = MORE;
    for (unsigned shift = 0; byte & MORE && shift <= 56; shift += 7) {
        uint64_t mask = shift < 56 ? 0x7f : 0xff;
        byte = read_byte(reading);
        value = (value & ~(mask << shift)) | (byte & mask) << shift;
    }
    if (has_cycles) // since the last cycle count, which the next one covers again
        read_number(reading);
    reading->state->timestamp = value;
    return add(reading, PACKET_TIMESTAMP, value, 0);
}

static bool read_exception(struct reading *reading) {
    enum { RESET = 0, TRANSACTION_FAILURE = 24, ADDRESS_BITS = 0x41, AT_BRANCH_TARGET = 0x40 };
    uint8_t first = read_byte(reading);
    uint64_t number = bits_of(first, 5, 1);
    bool is_ete = reading->state->unit->protocol == PROTOCOL_ETE;
    uint8_t second = 0;
    if (first & MORE || (is_ete && (number == RESET || number == TRANSACTION_FAILURE)))
        second = read_byte(reading);
    if (first & MORE)
        number |= bits_of(second, 4, 0) << 5;
    if (is_ete && (number == RESET || number == TRANSACTION_FAILURE)) {
        wire_remember_address(reading->state, 0);
        return add(reading, PACKET_EXCEPTION, number, EXCEPTION_HAS_NO_ADDRESS);
    }
    bool is_target = (first & ADDRESS_BITS) == AT_BRANCH_TARGET;
    return add(reading, PACKET_EXCEPTION, number, is_target ? EXCEPTION_IS_BRANCH_TARGET : 0);
}

static bool read_cycles(struct reading *reading, uint8_t header) {
    const struct trace_unit *unit = reading->state->unit;
    bool has_commits = unit_commits_in_cycle_counts(unit);
    uint64_t cycles = reading->state->cycle_threshold;
    uint32_t commits = 0;
    if (header >= HEADER_CYCLES_3) {
        commits = (uint32_t)bits_of(header, 3, 2) + 1;
        cycles += bits_of(header, 1, 0);
    } else if (header >= HEADER_CYCLES_1) {
        bool is_unknown = header & 1;
        commits = has_commits ? read_number(reading) : 0;
        cycles = is_unknown ? 0 : cycles + read_number(reading);
    } else {
        uint8_t payload = read_byte(reading);
        bool counts_from_depth = header & 1;
        commits = (uint32_t)bits_of(payload, 7, 4) + (counts_from_depth ? unit->idr8 - 15 : 1);
        cycles += bits_of(payload, 3, 0);
    }
    if (has_commits && unit->idr8)
        add(reading, PACKET_COMMIT, commits, 1);
    return add(reading, PACKET_CYCLES, cycles, 0);
}

static bool read_cancel(struct reading *reading, uint8_t header) {
    static const struct atom_pattern before[] = {{0, 0}, {1, 1}, {3, 2}, {0, 1}};
    struct atom_pattern atoms = {0};
    uint64_t count = 0;
    if (header >= HEADER_CANCEL_3) {
        atoms = before[header & 1];
        count = bits_of(header, 2, 1) + 2;
    } else if (header >= HEADER_MISPREDICT) {
        atoms = before[header & 3];
        count = header >= HEADER_CANCEL_2;
    } else {
        count = read_number(reading);
    }
    if (atoms.count)
        add(reading, PACKET_ATOMS, atoms.outcomes, atoms.count);
    add(reading, PACKET_CANCEL, count, 0);
    if (header != HEADER_CANCEL_1)
        add(reading, PACKET_MISPREDICT, 0, 0);
    return reading->state->unit->idr8 > 0;
}

// Only their lengths matter, since such trace is not followed.
static bool read_conditional(struct reading *reading, uint8_t header) {
    switch (header) {
    case 0x40 ... 0x46:
    case 0x48 ... 0x4a:
    case 0x4c ... 0x4e: break;
    case 0x50 ... 0x5f:
    case 0x6d: read_byte(reading); break;
    case 0x68 ... 0x6b:
        read_number(reading);
        read_number(reading);
        break;
    case 0x6c:
    case 0x6e ... 0x6f: read_number(reading); break;
    default: return false;
    }
    return reading->state->unit->config & TRCCONFIGR_CONDITIONALS && add(reading, PACKET_OTHER, 0, 0);
}

static bool read_context(struct reading *reading) {
    enum { NSE = 0x08, AARCH64 = 0x10, NONSECURE = 0x20, HAS_VMID = 0x40, HAS_ID = 0x80 };
    const struct trace_unit *unit = reading->state->unit;
    uint8_t info = read_byte(reading);
    size_t vmid_size = info & HAS_VMID ? unit_vmid_size(unit) : 0;
    size_t id_size = info & HAS_ID ? unit_context_id_size(unit) : 0;
    uint64_t vmid = read_integer(reading->reader, vmid_size);
    uint64_t id = read_integer(reading->reader, id_size);
    unsigned bits = (info & CONTEXT_LEVEL) | (info & AARCH64 ? CONTEXT_64_BIT : 0) |
                    (info & NONSECURE ? CONTEXT_NONSECURE : 0) | (info & NSE ? CONTEXT_NSE : 0) |
                    (id_size ? CONTEXT_HAS_ID : 0) | (vmid_size ? CONTEXT_HAS_VMID : 0);
    reading->state->is_32_bit = !(info & AARCH64);
    add(reading, PACKET_CONTEXT, vmid << 32 | id, bits);
    return (vmid_size || !(info & HAS_VMID)) && (id_size || !(info & HAS_ID));
}

static uint64_t read_short_address(struct reading *reading, bool is_thumb) {
    uint64_t before = reading->state->addresses[0];
    uint8_t first = read_byte(reading);
    uint8_t second = first & MORE ? read_byte(reading) : 0;
    if (!is_thumb)
        return wire_short_address(before, first, second);
    uint64_t sent = first & MORE ? 0xffff : 0xff;
    return (before & ~sent) | (uint64_t)second << 8 | bits_of(first, 6, 0) << 1 | 1;
}

static uint64_t read_long_address(struct reading *reading, size_t size, bool is_thumb) {
    uint64_t payload = read_integer(reading->reader, size);
    return is_thumb ? (payload & ~(uint64_t)0xff) | bits_of(payload, 6, 0) << 1 | 1
                    : wire_long_address(payload);
}

static uint64_t with_upper_half(const struct wire_state *state, uint64_t address) {
    return state->is_32_bit ? address : (state->addresses[0] & ~(uint64_t)UINT32_MAX) | address;
}

static bool add_address(struct reading *reading, enum packet_type type, uint64_t address) {
    wire_remember_address(reading->state, address);
    return add(reading, type, address & ~(uint64_t)1, address & 1);
}

// `variant` is how far the header lies above the first of its form: the entry of the history, or 1 for T32.
static uint64_t read_address(struct reading *reading, enum address_form form, int variant) {
    switch (form) {
    case ADDRESS_EXACT: return reading->state->addresses[variant];
    case ADDRESS_SHORT: return read_short_address(reading, variant);
    case ADDRESS_32_BIT: return with_upper_half(reading->state, read_long_address(reading, 4, variant));
    default: return read_long_address(reading, 8, variant);
    }
}

static bool read_target(struct reading *reading, enum address_form form, int variant) {
    return add_address(reading, PACKET_ADDRESS, read_address(reading, form, variant));
}

static bool read_source(struct reading *reading, enum address_form form, int variant) {
    return reading->state->unit->protocol == PROTOCOL_ETE &&
           add_address(reading, PACKET_SOURCE_ADDRESS, read_address(reading, form, variant));
}

static bool read_address_and_context(struct reading *reading, size_t size, bool is_thumb) {
    uint64_t address = read_long_address(reading, size, is_thumb);
    if (!read_context(reading))
        return false;
    return add_address(reading, PACKET_ADDRESS,
                       size == 4 ? with_upper_half(reading->state, address) : address);
}

// Its address, if it has one, has the form of the address packet with the same low bits.
static bool read_q(struct reading *reading, uint8_t header) {
    enum { COUNT_ONLY = 0xc, NO_COUNT = 0xf };
    int form = header - HEADER_Q;
    add(reading, PACKET_Q, 0, 0);
    if (form <= 2)
        read_target(reading, ADDRESS_EXACT, form);
    else if (form == 5 || form == 6)
        read_target(reading, ADDRESS_SHORT, form - 5);
    else if (form == 0xa || form == 0xb)
        read_target(reading, ADDRESS_32_BIT, form - 0xa);
    else if (form != COUNT_ONLY && form != NO_COUNT)
        return false;
    if (form != NO_COUNT)
        reading->parsed[0].value = read_number(reading);
    return reading->state->unit->idr0 & TRCIDR0_QSUPP;
}

static bool read_instrumentation(struct reading *reading) {
    uint8_t level = read_byte(reading);
    return add(reading, PACKET_INSTRUMENTATION, read_u64(reading->reader), level);
}

// The packets that only some trace units have.
static bool read_optional(struct reading *reading, uint8_t header) {
    const struct trace_unit *unit = reading->state->unit;
    unsigned version = unit_version(unit);
    switch (header) {
    case HEADER_FUNCTION_RETURN:
        return unit->profile == 'M' && version >= ETM_4_2 && add(reading, PACKET_FUNCTION_RETURN, 0, 0);
    case HEADER_EXCEPTION_RETURN: return version < ETE_1_0 && add(reading, PACKET_EXCEPTION_RETURN, 0, 0);
    case HEADER_INSTRUMENTATION: return version >= ETE_1_3 && read_instrumentation(reading);
    case HEADER_TRANSACTION_START: return version >= ETE_1_0 && add(reading, PACKET_TRANSACTION_START, 0, 0);
    case HEADER_TRANSACTION_COMMIT: return version >= ETE_1_0 && add(reading, PACKET_OTHER, 0, 0);
    case HEADER_DATA_SYNC ... HEADER_COMMIT - 1:
        return unit->config & TRCCONFIGR_DATA && add(reading, PACKET_OTHER, 0, 0);
    case HEADER_CONDITIONAL ... HEADER_IGNORE - 1: return read_conditional(reading, header);
    case HEADER_IGNORE: return version >= ETM_4_3 && add(reading, PACKET_OTHER, 0, 0);
    case HEADER_TIMESTAMP_MARKER: return version >= ETM_4_6 && add(reading, PACKET_OTHER, 0, 0);
    case HEADER_Q ... HEADER_EXACT_SOURCE - 1: return read_q(reading, header);
    case HEADER_EXACT_SOURCE ... HEADER_EXACT_SOURCE + 2:
        return read_source(reading, ADDRESS_EXACT, header - HEADER_EXACT_SOURCE);
    case HEADER_SHORT_SOURCE ... HEADER_SHORT_SOURCE + 1:
        return read_source(reading, ADDRESS_SHORT, header & 1);
    case HEADER_32_BIT_SOURCE ... HEADER_32_BIT_SOURCE + 1:
        return read_source(reading, ADDRESS_32_BIT, header & 1);
    case HEADER_64_BIT_SOURCE ... HEADER_64_BIT_SOURCE + 1:
        return read_source(reading, ADDRESS_64_BIT, header & 1);
    default: return false;
    }
}

static bool read_payload(struct reading *reading, uint8_t header) {
    switch (header) {
    case HEADER_EXTENSION: return read_extension(reading);
    case HEADER_TRACE_INFO: return read_trace_info(reading);
    case HEADER_TIMESTAMP ... HEADER_TIMESTAMP + 1: return read_timestamp(reading, header & 1);
    case HEADER_TRACE_ON: return add(reading, PACKET_TRACE_ON, 0, 0);
    case HEADER_EXCEPTION: return read_exception(reading);
    case HEADER_CYCLES_2 ... HEADER_DATA_SYNC - 1: return read_cycles(reading, header);
    case HEADER_COMMIT: return add(reading, PACKET_COMMIT, read_number(reading), 0);
    case HEADER_CANCEL_1 ... HEADER_CONDITIONAL - 1: return read_cancel(reading, header);
    case HEADER_EVENT ... HEADER_SAME_CONTEXT - 1: return add(reading, PACKET_OTHER, header & 0xf, 0);
    case HEADER_SAME_CONTEXT: return add(reading, PACKET_OTHER, 0, 0);
    case HEADER_CONTEXT: return read_context(reading);
    case HEADER_CONTEXT_AND_32 ... HEADER_CONTEXT_AND_32 + 1:
        return read_address_and_context(reading, 4, header != HEADER_CONTEXT_AND_32);
    case HEADER_CONTEXT_AND_64 ... HEADER_CONTEXT_AND_64 + 1:
        return read_address_and_context(reading, 8, header != HEADER_CONTEXT_AND_64);
    case HEADER_EXACT_ADDRESS ... HEADER_EXACT_ADDRESS + 2:
        return read_target(reading, ADDRESS_EXACT, header - HEADER_EXACT_ADDRESS);
    case HEADER_SHORT_ADDRESS ... HEADER_SHORT_ADDRESS + 1:
        return read_target(reading, ADDRESS_SHORT, header - HEADER_SHORT_ADDRESS);
    case HEADER_32_BIT_ADDRESS ... HEADER_32_BIT_ADDRESS + 1:
        return read_target(reading, ADDRESS_32_BIT, header - HEADER_32_BIT_ADDRESS);
    case HEADER_64_BIT_ADDRESS ... HEADER_64_BIT_ADDRESS + 1:
        return read_target(reading, ADDRESS_64_BIT, header - HEADER_64_BIT_ADDRESS);
    case FIRST_ATOM_HEADER ... UINT8_MAX: {
        struct atom_pattern atoms = atom_patterns[header - FIRST_ATOM_HEADER];
        return add(reading, PACKET_ATOMS, atoms.outcomes, atoms.count);
    }
    default: return read_optional(reading, header);
    }
}

size_t wire_read_packet(struct wire_state *state, struct reader *reader,
                        struct packet parsed[MOST_PER_WIRE_PACKET]) {
    struct reading reading = {.state = state, .reader = reader, .parsed = parsed};
    return read_payload(&reading, read_byte(&reading)) ? reading.count : 0;
}
