#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Runs `work`; false if a C++ exception ended it. OpenCSD's C API lets them through, and C cannot catch them.
bool opencsd_guard(void (*work)(void *context), void *context);

#ifdef __cplusplus
}
#endif
