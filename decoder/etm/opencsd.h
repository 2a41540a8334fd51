// OpenCSD decoders for one source's unframed bytes. They are pooled for the life of the process, because
// creating and destroying one touches unlocked globals and, in older versions, leaks.
#pragma once

#include "decoder/etm/piece_bytes.h"

#include <opencsd/c_api/opencsd_c_api.h>

#define OPENCSD_AT_LEAST(major, minor, patch) (OCSD_VER_NUM >= ((major) << 16 | (minor) << 8 | (patch)))

// With `element` set, a full decoder; otherwise only the packet layer. Returning false pauses the decoder.
struct opencsd_client {
    void *context;
    bool (*packet)(void *context, uint32_t index, const void *packet);
    bool (*element)(void *context, uint32_t index, const ocsd_generic_trace_elem *element);
    uint32_t (*read_code)(void *context, uint64_t address, uint32_t size, uint8_t *buffer);
};

// NULL without failure if OpenCSD does not support the unit's configuration.
struct opencsd *opencsd_acquire(const struct trace_unit *unit, struct opencsd_client client);
void opencsd_release(struct opencsd *decoder);

// Feeds bytes `from` to `to`, or an operation without data, and sets `*stopped_at`. False when the decoder
// paused or gave up.
bool opencsd_run(struct opencsd *decoder, ocsd_datapath_op_t operation, const uint8_t *bytes, size_t from,
                 size_t to, size_t *stopped_at);
bool opencsd_signal(struct opencsd *decoder, ocsd_datapath_op_t operation);
// old_packets.c: passes the ETMv3 or PTM packets before `end` to the client.
bool opencsd_list_packets(const struct piece_bytes *loaded, size_t end, struct opencsd_client client);
bool opencsd_describe_packet(const struct trace_unit *unit, const void *packet, char *text, size_t size);
