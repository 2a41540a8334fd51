// A speculating trace unit sends elements (atoms, exceptions, source addresses) early, then commits or
// cancels them. This rewrites the packets in place as a unit that does not speculate would have sent them.
#include "decoder/etm/packets.h"

enum { LONGEST_REACH = 4096 }; // in packets; keeps damaged trace from costing quadratic time

struct resolver {
    struct packet *packets;
    size_t count;
    size_t floor;         // nothing before it can be taken back
    uint64_t uncommitted; // elements, some perhaps from before the sync point
    bool transactions_are_elements;
};

static unsigned elements_in(const struct resolver *resolver, const struct packet *packet) {
    switch (packet->type) {
    case PACKET_ATOMS: return packet->detail;
    case PACKET_EXCEPTION:
    case PACKET_SOURCE_ADDRESS: return 1;
    case PACKET_TRANSACTION_START: return resolver->transactions_are_elements;
    default: return 0;
    }
}

// Times and counts stay; addresses and contexts go with the elements that they followed.
static void cancel(struct resolver *resolver, uint64_t count) {
    count = MIN(count, resolver->uncommitted);
    resolver->uncommitted -= count;
    for (size_t i = resolver->count; count > 0 && i-- > resolver->floor;) {
        struct packet *packet = &resolver->packets[i];
        uint64_t taken = MIN(count, elements_in(resolver, packet));
        count -= taken;
        if (packet->type == PACKET_ATOMS && taken < packet->detail)
            packet->detail = (uint8_t)(packet->detail - taken);
        else if (packet->type != PACKET_TIMESTAMP && packet->type != PACKET_CYCLES)
            packet->type = PACKET_OTHER;
    }
    while (resolver->count > resolver->floor && resolver->packets[resolver->count - 1].type == PACKET_OTHER)
        resolver->count--;
}

// Flips the newest atom and drops the addresses after it, unless an exception came since.
static void mispredict(struct resolver *resolver) {
    struct packet *packets = resolver->packets;
    size_t after = resolver->count;
    while (after > resolver->floor && packets[after - 1].type != PACKET_ATOMS &&
           packets[after - 1].type != PACKET_EXCEPTION)
        after--;
    bool has_element = after > resolver->floor;
    if (!resolver->uncommitted || (has_element && packets[after - 1].type == PACKET_EXCEPTION))
        return;
    if (has_element)
        packets[after - 1].value ^= 1ULL << (packets[after - 1].detail - 1);
    for (; after < resolver->count; after++)
        if (packets[after].type == PACKET_ADDRESS)
            packets[after].type = PACKET_OTHER;
}

void packets_resolve_speculation(struct packets *packets, const struct trace_unit *unit) {
    struct resolver resolver = {packets->list.items,
                                .transactions_are_elements = !bits_of(unit->idr0, 30, 30)};
    bool is_synced = false;
    FOR_EACH (entry, &packets->list) {
        struct packet packet = *entry;
        resolver.floor = MAX(resolver.floor + LONGEST_REACH, resolver.count) - LONGEST_REACH;
        if (packet.type == PACKET_COMMIT) {
            resolver.uncommitted -= MIN(packet.value, resolver.uncommitted);
        } else if (packet.type == PACKET_MISPREDICT) {
            mispredict(&resolver);
        } else if (packet.type == PACKET_CANCEL || packet.type == PACKET_BREAK) {
            cancel(&resolver, packet.type == PACKET_BREAK ? UINT64_MAX : packet.value);
        } else if (packet.type == PACKET_TRACE_INFO && !is_synced) {
            resolver.uncommitted = packet.value;
            is_synced = true;
        }
        if (packet.type == PACKET_COMMIT || packet.type == PACKET_MISPREDICT || packet.type == PACKET_CANCEL)
            continue;
        resolver.packets[resolver.count++] = packet;
        resolver.uncommitted = MIN(resolver.uncommitted + elements_in(&resolver, &packet), unit->idr8);
        if (packet.type == PACKET_BREAK) {
            resolver.floor = resolver.count;
            is_synced = false;
        }
    }
    packets->list.count = resolver.count;
}

// OpenCSD does not always spend a cancel on these. Nor on M-profile returns, which are not in the list.
static bool is_cancel_doubtful(const struct packet *packet) {
    return packet->type == PACKET_SOURCE_ADDRESS || packet->type == PACKET_TRANSACTION_START ||
           (packet->type == PACKET_EXCEPTION && packet->detail & EXCEPTION_HAS_NO_ADDRESS);
}

bool mispredict_may_drop_address(const struct packets *packets, const struct packet *packet,
                                 const struct trace_unit *unit) {
    if (packet->type != PACKET_MISPREDICT)
        return false;
    uint64_t cancelled = 0;
    for (size_t left = MIN((size_t)(packet - packets->list.items), LONGEST_REACH); left > 0; left--) {
        packet--;
        if (packet->type == PACKET_ATOMS && packet->detail > cancelled)
            return false;
        if (packet->type == PACKET_ADDRESS ? cancelled == 0 || unit->profile == 'M'
                                           : cancelled > 0 && is_cancel_doubtful(packet))
            return true;
        uint64_t elements = packet->type == PACKET_ATOMS
                                ? packet->detail
                                : packet->type == PACKET_EXCEPTION || packet->type == PACKET_Q;
        cancelled += packet->type == PACKET_CANCEL ? packet->value : -MIN(cancelled, elements);
    }
    return true;
}
