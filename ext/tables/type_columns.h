// The columns that name what a memory access touches.
#pragma once

#include "decoder/types/data_field.h"
#include "ext/tables/common.h"

// `field` is a `const struct data_field *`, and `location` the data's `struct location`.
// clang-format off
#define DATA_FIELD_COLUMNS(X, field, location) \
    X(data_symbol_offset, INTEGER, 0, offset_in_symbol(location), "bytes from that variable's start") \
    X(data_type, TEXT, 0, text((field)->type), "the type accessed, such as struct order; needs DWARF") \
    X(data_field, TEXT, 0, text((field)->name), "the field of it, such as price or tally.bytes") \
    X(data_field_offset, INTEGER, 0, known((field)->offset), "where that field starts in the type")
// clang-format on
