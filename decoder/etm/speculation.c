// A speculating trace unit sends elements (atoms, exceptions, source addresses) early, then commits or
// cancels them. This rewrites the packets in place as a unit that does not speculate would have sent them.
#include "decoder/etm/packets.h"

enum { LONGEST_REACH = 4096 }; // in packets; keeps damaged trace from costing quadratic time

// The packets that have been rewritten so far.
struct resolver {
    const struct trace_unit *unit;
    struct packet *packets;
    size_t count;
    size_t floor;         // nothing before it can be taken back
    uint64_t uncommitted; // elements, some perhaps from before the sync point
};

// Times, counts and messages stay; addresses and contexts go with the elements that they followed.
static void cancel(struct resolver *resolver, uint64_t count) {
    count = MIN(count, resolver->uncommitted);
    resolver->uncommitted -= count;
    for (size_t i = resolver->count; count > 0 && i-- > resolver->floor;) {
        struct packet *packet = &resolver->packets[i];
        uint64_t taken = MIN(count, packet_elements(packet, resolver->unit));
        count -= taken;
        if (packet->type == PACKET_ATOMS && taken < packet->detail)
            packet->detail = (uint8_t)(packet->detail - taken);
        else if (packet->type != PACKET_TIMESTAMP && packet->type != PACKET_CYCLES &&
                 packet->type != PACKET_INSTRUMENTATION)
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

static void keep(struct resolver *resolver, struct packet packet) {
    resolver->packets[resolver->count++] = packet;
    resolver->uncommitted =
        MIN(resolver->uncommitted + packet_elements(&packet, resolver->unit), resolver->unit->idr8);
}

void packets_resolve_speculation(struct packets *packets, const struct trace_unit *unit) {
    struct resolver resolver = {.unit = unit, .packets = packets->list.items};
    FOR_EACH (entry, &packets->list) {
        struct packet packet = *entry;
        resolver.floor = MAX(resolver.floor + LONGEST_REACH, resolver.count) - LONGEST_REACH;
        switch (packet.type) {
        case PACKET_COMMIT: resolver.uncommitted -= MIN(packet.value, resolver.uncommitted); break;
        case PACKET_MISPREDICT: mispredict(&resolver); break;
        case PACKET_CANCEL: cancel(&resolver, packet.value); break;
        case PACKET_TRACE_INFO:
            resolver.uncommitted = packet.value;
            keep(&resolver, packet);
            break;
        case PACKET_BREAK:
            cancel(&resolver, UINT64_MAX);
            keep(&resolver, packet);
            resolver.floor = resolver.count;
            break;
        default: keep(&resolver, packet);
        }
    }
    packets->list.count = resolver.count;
}
