// What simpleperf stores in a recording about the files that ran.
#pragma once

#include "decoder/symbols/binary.h"

// Sets how the binary's offsets become addresses, and whether it is bytecode.
bool embedded_load_placement(struct binary *binary);
bool embedded_load_symbols(const struct mapped_file *file, struct symbol_table *table);
// The ELF file with which Android's runtime described some JIT code. Has no file unless the recording kept
// it.
struct extent embedded_jit_file(const struct mapped_file *file);
