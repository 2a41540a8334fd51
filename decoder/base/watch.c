#include "decoder/base/watch.h"

#include "decoder/base/error.h"

static _Thread_local struct watch *current;

struct watch *watch_install(struct watch *watch) {
    struct watch *before = current;
    current = watch;
    return before;
}

void watch_progress(double fraction) {
    if (current)
        current->progress = fraction;
}

bool keep_going(void) {
    return !current || !current->stop_requested(current) || fail_interrupted();
}
