// Finds DWARF's functions and variables by address, and its aggregates by name. Each list is made on first
// use.
#pragma once

#include "decoder/types/type.h"

// False if no one function holds the address.
bool catalogue_function(struct types *types, uint64_t address, Dwarf_Die *function);
// Where an address lies in a variable. Its type is NULL if there is none. Functions' static variables take a
// walk through all of the DWARF, so they count only when asked for.
struct reach catalogue_variable(struct types *types, uint64_t address, bool with_local_statics);
// Unless `is_exact`, the name may lack its keyword and its scopes, or be a typedef's.
struct type *catalogue_aggregate(struct types *types, const char *name, bool is_exact, bool *is_ambiguous);
void catalogue_free(struct catalogue *catalogue);
