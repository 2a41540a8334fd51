#include "decoder/etm/context_ids.h"

#include "decoder/etm/builder.h"
#include "decoder/etm/clock.h"
#include "decoder/recording/context_poll.h"

enum { STREAMS_POLLED = 8, BYTES_POLLED = 16 * KIB };

// Only an ID that a timestamp follows before the next boundary has a time.
static void poll_packets(const struct packets *packets, const struct piece *piece,
                         struct context_poll *poll) {
    const struct input *input = piece->stream->input;
    int32_t tid = UNKNOWN_ID;
    FOR_EACH (packet, &packets->list) {
        if (packet->type == PACKET_CONTEXT) {
            tid = context_tid(input->recording, piece->unit, packet->detail, packet->value);
        } else if (packet->type == PACKET_TIMESTAMP && packet->value && tid != UNKNOWN_ID) {
            int64_t time = counter_to_ns(&input->recording->time_conversion, packet->value), next_switch;
            int32_t scheduled =
                tid_on_cpu(&input->processes, piece->cpu, (struct window){time, time}, &next_switch);
            context_poll_add(poll, tid, thread_at(&input->processes, tid, time) != NULL, scheduled);
            tid = UNKNOWN_ID;
        } else if (is_boundary(packet)) {
            tid = UNKNOWN_ID;
        }
    }
}

static void poll_piece(const struct stream *stream, size_t piece, struct context_poll *poll) {
    struct piece_bytes loaded;
    struct packets packets = {0};
    if (piece_bytes_load(&loaded, stream, piece, LOAD_TO_PROBE) && loaded.start != NO_SYNC_FOUND &&
        packets_parse(&packets, &loaded, loaded.start + BYTES_POLLED, PARSE_TO_FOLLOW))
        poll_packets(&packets, &loaded.piece, poll);
    packets_free(&packets, &loaded);
    piece_bytes_free(&loaded);
}

static bool poll_streams(void *subject) {
    struct etm_layout *layout = subject;
    struct input *input = layout->input;
    const struct recording *recording = input->recording;
    if (recording->per_thread || !recording->switches.count || !recording->timed || !etm_has_clock(input))
        return !failed();
    struct context_poll poll = {0};
    for (size_t i = 0; i < MIN(input->streams[SOURCE_ETM].count, STREAMS_POLLED) && poll.agreeing == 0; i++) {
        const struct stream *stream = &input->streams[SOURCE_ETM].items[i];
        poll_piece(stream, 0, &poll);
        if (stream->piece_count > 1 && poll.agreeing == 0)
            poll_piece(stream, stream->piece_count / 2, &poll);
    }
    layout->has_foreign_ids = context_poll_finds_foreign_ids(&poll);
    return !failed();
}

bool etm_has_foreign_context_ids(struct input *input) {
    struct etm_layout *layout = etm_layout_of(input);
    return run_once(&layout->ids_polled, poll_streams, layout) && layout->has_foreign_ids;
}
