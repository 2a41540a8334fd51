// ELF files inside other files. Each is copied to a temporary file, so that everything else sees a plain one.
// These return NULL without failure when the content is damaged or absent.
#pragma once

#include "decoder/symbols/elf_file.h"

// By the name's ending: .xz, .zst or .gz.
bool is_compressed_name(const char *name);
struct file *unpack_file(const struct file *packed, const char *name);
// The small ELF file in a .gnu_debugdata section.
struct file *unpack_mini_debug_info(Elf *elf);
struct file *unpack_extent(struct extent extent);

struct file *unpack_apk_entry(const struct file *apk, const char *entry);
// The name of the stored entry that holds `offset`, and where its bytes start.
char *apk_entry_at(const struct file *apk, uint64_t offset, uint64_t *start);
