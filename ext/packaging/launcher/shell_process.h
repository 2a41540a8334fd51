// Runs the sqlite3 shell, and says its errors in plainer words.
#pragma once

#include <stdbool.h>

// Runs the program as a child, and ends as it does. Ctrl-C ends only the query of an interactive one.
_Noreturn void shell_supervise(const char *const *arguments, bool is_interactive);
