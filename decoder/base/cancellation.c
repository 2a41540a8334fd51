#include "decoder/base/cancellation.h"

#include "decoder/base/error.h"

static _Thread_local struct cancellation *current;

struct cancellation *cancellation_install(struct cancellation *cancellation) {
    struct cancellation *before = current;
    current = cancellation;
    return before;
}

void report_progress(double fraction) {
    if (current)
        current->progress = fraction;
}

bool keep_going(void) {
    return !current || !current->stop_requested(current) || fail_interrupted();
}
