// Lets long work notice that it is no longer wanted, and say how far it has come.
#pragma once

#include <stdbool.h>

// How long work learns that it should stop, and says how far it has come.
struct cancellation {
    bool (*stop_requested)(struct cancellation *cancellation);
    double progress; // 0 to 1
};

// Makes `cancellation` the calling thread's and returns the one before, for the caller to put back.
struct cancellation *cancellation_install(struct cancellation *cancellation);
void report_progress(double fraction);

// False, with an "interrupted" failure, once the work should stop. Cheap enough to call every few
// microseconds.
bool keep_going(void);
