#include "decoder/guard/exception_guard.h"

#include <cxxabi.h>

void prepare_thread_for_exceptions(void) {
    abi::__cxa_eh_globals *volatile globals = abi::__cxa_get_globals();
    (void)globals;
}

bool call_catching_exceptions(void (*work)(void *context), void *context) {
    try {
        work(context);
        return true;
    } catch (...) {
        return false;
    }
}
