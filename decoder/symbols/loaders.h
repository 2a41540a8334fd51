// The places that symbols come from. Each adds to the binary's table.
#pragma once

#include "decoder/symbols/elf_file.h"

// The image, its debug file and its MiniDebugInfo.
bool load_elf_symbols(struct binary *binary);
bool load_plt_symbols(struct binary *binary, Elf *elf);
// For the kernel, or for one module.
bool load_kallsyms(struct binary *binary);
bool load_jit_map(struct binary *binary);
