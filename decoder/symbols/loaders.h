// The places that symbols come from. Each adds to the table, and returns false only on failure.
#pragma once

#include "decoder/symbols/elf_file.h"

// The image, its debug file and its MiniDebugInfo. The debug file counts only once it has been located.
bool load_elf_symbols(const struct binary *binary, const struct elf_source *debug,
                      struct symbol_table *table);
bool load_plt_symbols(Elf *elf, uint16_t machine, struct symbol_table *table);
bool load_jit_map(struct binary *binary);

// The copies that the user or the recording vouches for, or those that are merely in a likely place.
enum kallsyms_choice { KALLSYMS_CERTAIN, KALLSYMS_LIKELY };

// The kernel's own symbols at their run-time addresses, or a module's at their offsets in its memory. Returns
// where the copy was found, or NULL.
const char *load_kallsyms(struct binary *binary, enum kallsyms_choice choice, struct symbol_table *table);
// The text of that copy, with a NUL that is not counted.
const char *read_kallsyms(struct binary *binary, enum kallsyms_choice choice, byte_vector *text);

// Sets where the .text of a module's file lies, if kallsyms tells.
bool place_module(struct binary *binary);
