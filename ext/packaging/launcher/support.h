// Strings, lists and fatal errors for a program that ends soon after it starts, and so frees nothing.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { STATUS_FAILED = 1, STATUS_MISUSED = 2 };

// Strings, with a NULL after the last. A zeroed list is empty.
struct list {
    const char **items;
    size_t count;
};

void list_add(struct list *list, const char *item);

__attribute__((format(printf, 1, 2), returns_nonnull)) char *format(const char *pattern, ...);
// As an SQL literal.
char *quote_sql(const char *text);
// As an argument of one of the shell's dot commands.
char *quote_argument(const char *text);

bool exists(const char *path);

// Prints what could not be done, with errno's reason, and exits.
_Noreturn void give_up(const char *action);
