// DWARF that -gsplit-dwarf leaves outside the binary: in a .dwo file for each unit, or in one .dwp package.
// libdw would look for the first kind unchecked, and before 0.191 cannot read the second. So each split unit
// is opened on its own, and its addresses, which stay in the binary, are looked up here. The index must be
// locked.
#pragma once

#include "decoder/symbols/line_index.h"

enum { BUNDLED_NAME_SIZE = 32 };

// Opens the part of `unit` that was split off, and sets its root. False if the unit is whole or that part is
// not found. It stays open until the next call.
bool split_unit_open(struct line_index *index, struct unit *unit, Dwarf_Die *root);
// The file that holds the open unit, and the name that a bundle has for it.
const char *split_unit_found_at(const struct line_index *index, char bundled_name[BUNDLED_NAME_SIZE]);
// add_die_ranges for a DIE of the open unit.
bool add_split_die_ranges(struct line_index *index, Dwarf_Die *die, uint32_t value, interval_vector *ranges);
void split_dwarf_free(struct split_dwarf *split);
