#include "decoder/etm/opencsd_faults.h"

#include "decoder/etm/opencsd.h"

enum { LONGEST_REACH = 4096 }; // in packets

// OpenCSD does not always spend a cancel on these.
static bool is_cancel_doubtful(const struct packet *packet) {
    return packet->type == PACKET_SOURCE_ADDRESS || packet->type == PACKET_TRANSACTION_START ||
           packet->type == PACKET_Q ||
           (packet->type == PACKET_EXCEPTION && packet->detail & EXCEPTION_HAS_NO_ADDRESS);
}

// Before 1.4.1, it leaks an address between a mispredict and the atom that it flips, or reads past the end of
// its queue.
static bool mispredict_may_drop_address(const struct packets *packets, const struct packet *packet,
                                        const struct trace_unit *unit) {
    uint64_t cancelled = 0;
    for (size_t left = MIN((size_t)(packet - packets->list.items), LONGEST_REACH); left > 0; left--) {
        packet--;
        if (packet->type == PACKET_ATOMS && packet->detail > cancelled)
            return false;
        if (packet->type == PACKET_ADDRESS && (cancelled == 0 || unit->profile == 'M'))
            return true;
        if (cancelled > 0 && is_cancel_doubtful(packet))
            return true;
        if (packet->type == PACKET_CANCEL)
            cancelled += packet->value;
        else
            cancelled -= MIN(cancelled, packet_elements(packet, unit));
    }
    return true;
}

// The next packet that says where execution is or went.
static const struct packet *next_news(const struct packets *packets, const struct packet *packet) {
    const struct packet *end = packets->list.items + packets->list.count;
    for (size_t left = LONGEST_REACH; ++packet < end && left > 0; left--)
        if (packet->type == PACKET_ADDRESS || packet->type == PACKET_ATOMS ||
            packet->type == PACKET_TRACE_ON || packet->type == PACKET_EXCEPTION ||
            packet->type == PACKET_SOURCE_ADDRESS)
            return packet;
    return NULL;
}

// It empties its return stack at Trace Info, though the branch before may still need it; and it pops for a
// branch whose target the next exception gives.
static bool misuses_return_stack(const struct packets *packets, const struct packet *packet) {
    if (packet->type == PACKET_EXCEPTION)
        return packet->detail & EXCEPTION_IS_BRANCH_TARGET;
    const struct packet *next = packet->type == PACKET_TRACE_INFO ? next_news(packets, packet) : NULL;
    return next && next->type != PACKET_ADDRESS && next->type != PACKET_TRACE_ON;
}

// Before 1.6.1, it forgets what is uncommitted at a sync point and ignores commits in cycle counts. No
// version counts an Armv8-M exception return as an element.
static bool miscounts_elements(const struct packet *packet, const struct trace_unit *unit) {
    if (packet->type == PACKET_EXCEPTION_RETURN || packet->type == PACKET_FUNCTION_RETURN)
        return unit->profile == 'M';
    if (OPENCSD_AT_LEAST(1, 6, 1))
        return false;
    return (packet->type == PACKET_TRACE_INFO && packet->value > 0) ||
           (packet->type == PACKET_COMMIT && packet->detail && packet->value > 0);
}

bool opencsd_fails_at(const struct packets *packets, const struct packet *packet,
                      const struct trace_unit *unit) {
    if (packet->type == PACKET_MISPREDICT)
        return !OPENCSD_AT_LEAST(1, 4, 1) && mispredict_may_drop_address(packets, packet, unit);
    if (unit->config & TRCCONFIGR_RETURN_STACK && misuses_return_stack(packets, packet))
        return true;
    return unit->idr8 > 0 && miscounts_elements(packet, unit);
}
