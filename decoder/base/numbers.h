// Arithmetic that any code needs.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

// The first index in [first, end) at which `is_before`, an expression of `index`, turns false.
#define PARTITION_POINT(index, first, end, is_before)                                                        \
    __extension__({                                                                                          \
        size_t low_ = (first), high_ = (end);                                                                \
        while (low_ < high_) {                                                                               \
            size_t index = low_ + (high_ - low_) / 2;                                                        \
            if (is_before)                                                                                   \
                low_ = index + 1;                                                                            \
            else                                                                                             \
                high_ = index;                                                                               \
        }                                                                                                    \
        low_;                                                                                                \
    })
