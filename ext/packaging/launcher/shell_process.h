// Two ways to run the sqlite3 shell.
#pragma once

_Noreturn void shell_become(const char *const *arguments);
// Runs it as a child, says its errors in plainer words, and ends as it does.
_Noreturn void shell_supervise(const char *const *arguments);
