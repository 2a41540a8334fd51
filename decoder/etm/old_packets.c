// The timestamps of ETMv3 and PTM, which the clock needs without decoding. OpenCSD parses those protocols.
#include "decoder/etm/opencsd.h"
#include "decoder/etm/packets.h"

// Where the timestamps go.
struct collector {
    struct packets *packets;
    const struct trace_unit *unit;
};

static bool on_packet(void *context, uint32_t index, const void *raw) {
    const struct collector *collector = context;
    const ocsd_ptm_pkt *ptm = raw;
    const ocsd_etmv3_pkt *etm3 = raw;
    bool is_ptm = collector->unit->protocol == PROTOCOL_PTM;
    if (is_ptm ? ptm->type != PTM_PKT_TIMESTAMP : etm3->type != ETM3_PKT_TIMESTAMP)
        return true;
    struct packet packet = {.value =
                                old_timestamp(collector->unit, is_ptm ? ptm->timestamp : etm3->timestamp),
                            .offset = index,
                            .type = PACKET_TIMESTAMP};
    return vector_push(&collector->packets->list, packet);
}

bool packets_find_old_timestamps(struct packets *packets, const struct piece_bytes *loaded, size_t end) {
    struct collector collector = {.packets = packets, .unit = loaded->piece.unit};
    return opencsd_list_packets(loaded, end,
                                (struct opencsd_client){.context = &collector, .packet = on_packet});
}

bool opencsd_list_packets(const struct piece_bytes *loaded, size_t end, struct opencsd_client client) {
    struct opencsd *decoder = opencsd_acquire(loaded->piece.unit, client);
    size_t at = find_sync(loaded, loaded->start, end);
    while (decoder && at < end && !failed()) {
        size_t from = at;
        opencsd_signal(decoder, OCSD_OP_RESET);
        if (!opencsd_run(decoder, OCSD_OP_DATA, loaded->bytes.items, from, end, &at))
            at = find_sync(loaded, MAX(at, from + 1), end);
    }
    opencsd_release(decoder);
    return !failed();
}
