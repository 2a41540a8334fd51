// Finds mappings by address and moment in logarithmic time, however often an address was reused.
#pragma once

#include "decoder/process/space.h"

// `mappings` are in order of birth and must outlive the tree.
struct address_tree *address_tree_build(const struct mapping *mappings, size_t count);
void address_tree_free(struct address_tree *tree);

// The earliest mapping of `address` that has not died by `moment`.
const struct mapping *address_tree_next(const struct address_tree *tree, uint64_t address, int64_t moment);
// The lowest address above `address` at which a mapping starts or ends; UINT64_MAX if there is none.
uint64_t address_tree_next_edge(const struct address_tree *tree, uint64_t address);
