// The notes on rows that have no names, or names that may be wrong.
#pragma once

#include "decoder/stream/stream.h"

// Adds them to the batch's notes, and counts its rows there. The batch's rows are the source's main ones.
bool note_names(const struct source *source, struct batch *batch);
