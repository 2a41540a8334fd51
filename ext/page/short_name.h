// Function names that fit a column: no parameters, template arguments or return type.
#pragma once

#include "decoder/base/vector.h"

// Appends the short form of a demangled name to an empty `text`, and a NUL that is not counted.
bool short_name(const char *name, byte_vector *text);
