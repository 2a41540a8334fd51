#include "decoder/etm/opencsd_guard.h"

#include <cxxabi.h>

void opencsd_prepare_thread(void) {
    abi::__cxa_eh_globals *volatile globals = abi::__cxa_get_globals();
    (void)globals;
}

bool opencsd_guard(void (*work)(void *context), void *context) {
    try {
        work(context);
        return true;
    } catch (...) {
        return false;
    }
}
