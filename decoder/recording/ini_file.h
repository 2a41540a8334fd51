// One .ini file of a snapshot. Sections and keys match in any letter case.
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/file.h"

// A key=value line.
struct ini_entry {
    const char *section, *key, *value;
};

// The entries, in the order of the file.
struct ini_file {
    const char *path;
    VECTOR(struct ini_entry) entries;
};

// The strings live in `arena`.
bool ini_file_read(struct ini_file *ini, const struct file *file, struct arena *arena);
void ini_file_free(struct ini_file *ini);

// A key also matches with a suffix in parentheses, as in TRCIDR0(0x078). NULL when absent.
const char *ini_value(const struct ini_file *ini, const char *section, const char *key);
// Leaves `*number` alone when the key is absent.
bool ini_number(const struct ini_file *ini, const char *section, const char *key, uint64_t *number);
