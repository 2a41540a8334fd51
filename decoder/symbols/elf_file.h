// ELF files through libelf, read and not mapped.
#pragma once

#include "decoder/symbols/binary.h"

#include <gelf.h>

// libelf's handle on a file.
struct elf_file {
    Elf *elf;
    int descriptor;
    VECTOR(void *) unpacked; // contents that stand in for those of compressed sections
};

// False, without failure, when the file is not ELF. Call elf_file_close either way.
bool elf_file_open(struct elf_file *opened, const struct file *file);
void elf_file_close(struct elf_file *opened);
// Only the sections that have been read stay available.
void elf_file_release_descriptor(struct elf_file *opened);

// libelf and libdw report a shortage of memory, or a failed read, like a damaged file. errno tells them
// apart: clear it before a series of calls and ask here afterwards.
bool elf_had_resources(void);

// The section after `section` (NULL for the first), with its header and name; NULL at the end.
Elf_Scn *elf_next_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header, const char **name);
Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header);
// From a table with or without addends; false at its end.
bool elf_relocation(Elf_Data *table, int index, GElf_Rela *relocation);

// Returns why the file is no usable ELF file, or NULL.
const char *elf_summarise(const struct file *file, struct elf_summary *summary);
bool build_id_from_notes(const void *notes, size_t size, struct build_id *id);
// Recorders pad short ids with zeros.
bool build_ids_match(const struct build_id *a, const struct build_id *b);
void elf_source_close(struct elf_source *source);

// Where a module's section lies relative to its .text; false for one whose place the file does not tell.
bool module_section_address(const struct elf_summary *summary, size_t section, uint64_t *address);
