// Each thread keeps its first failure until someone takes it. A function reports one by returning false or
// NULL; where those are also ordinary answers, failed() tells the two apart.
#pragma once

#include <stdbool.h>

enum error_kind { ERROR_NONE, ERROR_GENERAL, ERROR_MEMORY, ERROR_INTERRUPTED };

// A failure, as the user will read it.
struct error {
    enum error_kind kind;
    char message[1020];
};

__attribute__((format(printf, 2, 3))) int error_record(enum error_kind kind, const char *format, ...);

// Visible to static analysis, which cannot see into a variadic function.
static inline bool error_result(int recorded) {
    (void)recorded;
    return false;
}

#define fail(...) error_result(error_record(ERROR_GENERAL, __VA_ARGS__))
#define fail_memory() error_result(error_record(ERROR_MEMORY, "out of memory"))
#define fail_interrupted() error_result(error_record(ERROR_INTERRUPTED, "interrupted"))
#define fail_with(error) error_result(error_record((error)->kind, "%s", (error)->message))

bool failed(void);

// Moves the thread's failure into `taken`, or drops it when that is NULL.
void error_take(struct error *taken);
