// The symbol tables that simpleperf stores in a recording.
#pragma once

#include "decoder/symbols/binary.h"

// Adds the symbols to `table` or, when that is NULL, only sets how the binary's offsets become addresses.
bool embedded_read(struct binary *binary, struct symbol_table *table);
