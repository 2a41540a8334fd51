#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Has the loader allocate the thread's exception state now. Once memory is short, it would abort.
void prepare_thread_for_exceptions(void);
// Runs `work`; false if a C++ exception ended it. OpenCSD's C API lets them through, and C cannot catch them.
bool call_catching_exceptions(void (*work)(void *context), void *context);

#ifdef __cplusplus
}
#endif
