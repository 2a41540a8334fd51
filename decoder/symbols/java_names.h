// The names that ProGuard or R8 replaced, from the mapping files of the option proguard=.
#pragma once

#include "decoder/symbols/binary.h"

// The original of a "package.Class.method" in Java code, else `name` itself. NULL on failure.
const char *restore_java_name(struct binary *binary, const char *name);
void java_names_free(struct java_names *names);
