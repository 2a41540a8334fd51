// Getting ELF files ready for libdw, and calling it safely.
#pragma once

#include "decoder/symbols/elf_file.h"

#include <elfutils/libdw.h>

// Runs `work`, turning libdw's exit on a shortage of memory into a failure. All calls of libdw belong inside.
bool with_libdw(bool (*work)(void *context), void *context);
// Long work inside with_libdw asks this before each unit or function, since libdw's tables grow unchecked.
bool libdw_has_room(void);
// False, with a failure, if a call since with_libdw began has failed for want of memory or of its file.
bool libdw_had_resources(void);

// The section's contents, unpacked if they are compressed. NULL if that cannot be done.
Elf_Data *unpacked_section(struct elf_file *file, Elf_Scn *section);
// libdw then takes the section for absent.
void hide_section(Elf_Scn *section);
// Reads the debug sections, or only the one of that name. NULL if there are none, and on failure.
Dwarf *begin_dwarf(struct elf_file *file, const char *only_section);
