// Lets long work notice that it is no longer wanted, and say how far it has come.
#pragma once

#include <stdbool.h>

struct watch {
    bool (*stop_requested)(struct watch *watch);
    double progress; // 0 to 1
};

// Makes `watch` the calling thread's and returns the one before, for the caller to put back.
struct watch *watch_install(struct watch *watch);
void watch_progress(double fraction);

// False, with an "interrupted" failure, once the work should stop. Cheap enough to call every few
// microseconds.
bool keep_going(void);
