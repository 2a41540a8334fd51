// What the user asked the `armtrace` command to do.
#pragma once

#include "ext/packaging/launcher/support.h"

// The parsed arguments.
struct command_line {
    const char *trace;
    struct list trace_options; // key=value, for armtrace_open
    struct list statements;    // SQL, dot commands, and names of tables or reports
    const char *database;
    const char *page; // the file that --html writes, or NULL
    const char *mode; // one of the shell's output modes
    bool has_header;
};

// Exits after --help or --version, and on wrong usage.
struct command_line command_line_parse(char **arguments);
_Noreturn void misuse(const char *message);

// Whether it starts with the name of a table or report, and so stands for SELECT * FROM that.
bool names_a_table(const char *statement);
