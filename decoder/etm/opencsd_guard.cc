#include "decoder/etm/opencsd_guard.h"

bool opencsd_guard(void (*work)(void *context), void *context) {
    try {
        work(context);
        return true;
    } catch (...) {
        return false;
    }
}
