#pragma once

#include <stdbool.h>
#include <stdint.h>

// A number, or a pointer in the form of one, that may be absent.
struct cell {
    int64_t value;
    bool present;
};
