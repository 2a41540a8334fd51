// Where the OpenCSD that we are built with is known to crash, or to decode valid trace wrongly.
#pragma once

#include "decoder/etm/packets.h"

// Whether its full decoder must stop before this packet, and start again at the next sync point.
bool opencsd_fails_at(const struct packets *packets, const struct packet *packet,
                      const struct trace_unit *unit);
