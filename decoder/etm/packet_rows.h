// A piece's packets as rows.
#pragma once

#include "decoder/etm/packets.h"

// One packet on the wire.
struct packet_row {
    uint32_t first, count; // in the packet list; for ETMv3 and PTM, `first` is where its text starts
    uint32_t offset, size;
};

// The rows, and the bytes and packets that they point into.
struct packet_batch {
    struct batch batch;
    struct piece_bytes loaded;
    struct packets packets;
    VECTOR(struct packet_row) rows;
    byte_vector texts;
};

struct batch *decode_packet_rows(const struct stream *stream, size_t piece);

const char *packet_row_type(const struct packet_batch *batch, const struct packet_row *row);
// The packet's main number, such as an address or a timestamp; false if it has none.
bool packet_row_value(const struct packet_batch *batch, const struct packet_row *row, uint64_t *value);
// Appends the packet's fields as key=value words.
bool packet_row_fields(const struct packet_batch *batch, const struct packet_row *row, byte_vector *text);
