// The System Trace Macrocell's STPv2, through OpenCSD's packet layer.
#include "decoder/coresight/messages.h"
#include "decoder/etm/opencsd.h"

// What OpenCSD's packets leave to their reader.
struct stm_decoder {
    struct message_decoder base;
    struct opencsd *opencsd;
    bool is_synced, knows_master;
};

static struct message message_in_channel(const struct stm_decoder *stm, const ocsd_stm_pkt *packet,
                                         enum message_kind kind) {
    struct message message = message_of_kind(kind);
    if (stm->knows_master) {
        message.master = packet->master;
        message.channel = packet->channel;
    }
    return message;
}

static struct message with_value(struct message message, uint64_t value, uint8_t size) {
    message.value = value;
    message.size = size;
    return message;
}

// False for a packet that only changes the state.
static bool describe(struct stm_decoder *stm, const ocsd_stm_pkt *packet, struct message *message) {
    struct message data = message_in_channel(stm, packet, MESSAGE_DATA);
    data.is_marked = packet->pkt_has_marker;
    switch (packet->type) {
    case STM_PKT_D4:
    case STM_PKT_D8: *message = with_value(data, packet->payload.D8, 1); return true;
    case STM_PKT_D16: *message = with_value(data, packet->payload.D16, 2); return true;
    case STM_PKT_D32: *message = with_value(data, packet->payload.D32, 4); return true;
    case STM_PKT_D64: *message = with_value(data, packet->payload.D64, 8); return true;
    case STM_PKT_FLAG: *message = message_in_channel(stm, packet, MESSAGE_FLAG); return true;
    case STM_PKT_FREQ:
        *message = with_value(message_of_kind(MESSAGE_FREQUENCY), packet->payload.D32, 4);
        return true;
    case STM_PKT_TRIG:
        *message = with_value(message_of_kind(MESSAGE_TRIGGER), packet->payload.D8, 1);
        return true;
    case STM_PKT_NULL: *message = message_of_kind(MESSAGE_GLOBAL_TIMESTAMP); return packet->pkt_has_ts;
    case STM_PKT_MERR:
        *message = with_value(message_of_kind(MESSAGE_OVERFLOW), packet->payload.D8, 1);
        message->master = data.master;
        return true;
    case STM_PKT_GERR:
        *message = with_value(message_of_kind(MESSAGE_OVERFLOW), packet->payload.D8, 1);
        stm->knows_master = false;
        return true;
    case STM_PKT_VERSION:
    case STM_PKT_M8: stm->knows_master = true; return false;
    default: return false;
    }
}

static void add_gap(struct stm_decoder *stm) {
    if (stm->is_synced)
        (void)vector_push(stm->base.messages, message_of_kind(MESSAGE_GAP));
    stm->is_synced = false;
    stm->knows_master = false;
}

static bool on_packet(void *context, uint32_t index, const void *raw) {
    (void)index;
    struct stm_decoder *stm = context;
    const ocsd_stm_pkt *packet = raw;
    if (packet->type == STM_PKT_BAD_SEQUENCE || packet->type == STM_PKT_RESERVED)
        add_gap(stm);
    stm->is_synced |= packet->type == STM_PKT_ASYNC;
    struct message message;
    if (!stm->is_synced || !describe(stm, packet, &message))
        return true;
    message.has_timestamp = packet->pkt_has_ts;
    message.timestamp = packet->timestamp;
    return vector_push(stm->base.messages, message);
}

static void lose_sync(struct message_decoder *decoder) {
    struct stm_decoder *stm = (struct stm_decoder *)decoder;
    add_gap(stm);
    opencsd_signal(stm->opencsd, OCSD_OP_RESET);
}

static void take(struct message_decoder *decoder, const uint8_t *bytes, size_t size) {
    struct stm_decoder *stm = (struct stm_decoder *)decoder;
    for (size_t from = 0; from < size && !failed();) {
        size_t stopped_at;
        if (!opencsd_run(stm->opencsd, OCSD_OP_DATA, bytes, from, size, &stopped_at))
            lose_sync(decoder);
        from = MAX(stopped_at, from + 1);
    }
}

static void free_decoder(struct message_decoder *decoder) {
    opencsd_release(((struct stm_decoder *)decoder)->opencsd);
    free(decoder);
}

struct message_decoder *stm_decoder_new(const struct trace_unit *unit, message_vector *messages) {
    struct stm_decoder *stm = NEW(struct stm_decoder);
    if (!stm)
        return NULL;
    stm->base = (struct message_decoder){
        .unit = unit, .messages = messages, .take = take, .lose_sync = lose_sync, .free = free_decoder};
    stm->opencsd = opencsd_acquire(unit, (struct opencsd_client){.context = stm, .packet = on_packet});
    if (!stm->opencsd) {
        fail("this OpenCSD cannot decode STM trace");
        free(stm);
        return NULL;
    }
    opencsd_signal(stm->opencsd, OCSD_OP_RESET);
    return &stm->base;
}
