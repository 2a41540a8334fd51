#pragma once

#include "decoder/stream/stream.h"

// Decodes a piece into a struct flow. NULL on failure.
struct batch *decode_flow(const struct stream *stream, size_t piece, unsigned wants);
