// The `armtrace` command: starts the sqlite3 shell with the extension loaded and a trace open.
#include "ext/packaging/launcher/command_line.h"
#include "ext/packaging/launcher/shell_process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

static const char greeting_sql[] = {
#include "ext/packaging/launcher/greeting.sql.bytes"
};
static const char tables_sql[] = {
#include "ext/packaging/launcher/tables.sql.bytes"
};
static const char shorten_sql[] = {
#include "ext/packaging/launcher/shorten.sql.bytes"
};
static const char fit_sql[] = {
#include "ext/packaging/launcher/fit.sql.bytes"
};

// Empty where the extension and the shell lie beside the launcher, as in a wheel, whose command runs it by
// its path.
#ifndef EXTENSION_FOLDER
#define EXTENSION_FOLDER ""
#endif

enum {
    USUAL_WIDTH = 80,
    USUAL_HEIGHT = 24,
    UNLIMITED_WIDTH = 1000000,
    FEWEST_ROWS = 10,
    LINES_AROUND_ROWS = 8, // the box, the notes under it, and the prompt
};

// The shell's command line, as it is put together.
struct launch {
    const struct command_line *command;
    struct list arguments;
    int width, rows;    // that a report may take; -1 for all rows
    const char *script; // the path of a file in memory, for SQL that SQL writes
};

static const char *extension_folder(void) {
    if (*EXTENSION_FOLDER)
        return EXTENSION_FOLDER;
    char *path = realpath(program_invocation_name, NULL);
    if (!path)
        give_up("find its own folder");
    *strrchr(path, '/') = 0;
    return path;
}

static const char *shell_program(void) {
    const char *bundled = format("%s/sqlite3", extension_folder());
    return !*EXTENSION_FOLDER && exists(bundled) ? bundled : "sqlite3";
}

static void add(struct launch *launch, const char *argument) {
    list_add(&launch->arguments, argument);
}

static void add_first(struct launch *launch, const char *dot_command) {
    add(launch, "-cmd");
    add(launch, dot_command);
}

// Returns the path of a new file in memory, which the shell inherits.
static const char *memory_file(const char *text) {
    int descriptor = memfd_create("armtrace", 0);
    if (descriptor < 0 || dprintf(descriptor, "%s", text) < 0)
        give_up("make a file in memory");
    return format("/proc/self/fd/%d", descriptor);
}

// With -bail, the shell of SQLite 3.53 ends after a -cmd that is SQL, even if that succeeds.
static void add_first_sql(struct launch *launch, const char *sql) {
    add_first(launch, format(".read %s", memory_file(format("%s;\n", sql))));
}

static bool mode_is(const struct launch *launch, const char *mode) {
    return strcmp(launch->command->mode, mode) == 0;
}

static bool draws_columns(const struct launch *launch) {
    return mode_is(launch, "box") || mode_is(launch, "table") || mode_is(launch, "column");
}

static void measure_output(struct launch *launch) {
    launch->width = UNLIMITED_WIDTH;
    launch->rows = -1;
    struct winsize size;
    if (!draws_columns(launch) || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
        return;
    launch->width = size.ws_col ? size.ws_col : USUAL_WIDTH;
    int rows = (size.ws_row ? size.ws_row : USUAL_HEIGHT) - LINES_AROUND_ROWS;
    launch->rows = rows < FEWEST_ROWS ? FEWEST_ROWS : rows;
}

static void add_mode(struct launch *launch) {
    const char *mode = launch->command->mode;
    if (launch->width != UNLIMITED_WIDTH)
        add_first(launch, format(".mode %s --wrap %d --wordwrap on", mode, launch->width / 2));
    else if (mode_is(launch, "insert") || mode_is(launch, "tcl"))
        add_first(launch, format(".mode %s", mode));
    else
        add(launch, format("-%s", mode));
    add(launch, launch->command->has_header ? "-header" : "-noheader");
}

// Without the suffix, or SQLite reports a missing dependency as a missing armtrace.so.so.
static void add_extension(struct launch *launch) {
    add_first(launch, format(".load %s", quote_argument(format("%s/armtrace", extension_folder()))));
}

static void add_table_list(struct launch *launch) {
    add_first(launch, ".output /dev/null");
    add_first(launch, ".dbconfig defensive off");
    add_first_sql(launch, tables_sql);
    add_first(launch, ".output");
}

static const char *open_call(const struct command_line *command) {
    const char *arguments = quote_sql(command->trace);
    for (size_t i = 0; i < command->trace_options.count; i++)
        arguments = format("%s, %s", arguments, quote_sql(command->trace_options.items[i]));
    return format("armtrace_open(%s)", arguments);
}

// Evaluates an expression and prints nothing.
static const char *silently(const char *expression) {
    return format("SELECT 1 WHERE %s IS NULL", expression);
}

// Runs the script that a query returns.
static void add_generated(struct launch *launch, const char *query) {
    if (!launch->script)
        launch->script = memory_file("");
    add(launch, silently(format("writefile('%s', (%s))", launch->script, query)));
    add(launch, format(".read %s", launch->script));
}

// Formats that programs read get the values as they are.
static void add_report(struct launch *launch, const char *report) {
    if (!draws_columns(launch) && !mode_is(launch, "markdown")) {
        add(launch, format("SELECT * FROM %s", report));
        return;
    }
    size_t length = strlen(report);
    while (strchr("; \t\n", report[length - 1]))
        length--;
    int limit = launch->rows < 0 ? -1 : launch->rows + 1;
    add(launch, format("CREATE TEMP TABLE armtrace_rows AS SELECT * FROM (SELECT * FROM %.*s\n) LIMIT %d",
                       (int)length, report, limit));
    add(launch, format("CREATE TEMP TABLE armtrace_screen AS SELECT %d AS width, %d AS height", launch->width,
                       launch->rows));
    add_generated(launch, shorten_sql);
    add_generated(launch, fit_sql);
}

static bool reads_dot_commands(const struct command_line *command) {
    for (size_t i = 0; i < command->statements.count; i++)
        if (*command->statements.items[i] == '.')
            return true;
    return !command->statements.count && !command->page;
}

// No ~/.sqliterc is read, so that scripts get the same output everywhere.
static _Noreturn void run_statements(struct launch *launch) {
    const struct command_line *command = launch->command;
    add(launch, "-init");
    add(launch, "/dev/null");
    add(launch, "-batch");
    add_extension(launch);
    add_first_sql(launch, silently(open_call(command)));
    if (reads_dot_commands(command))
        add_table_list(launch);
    add_mode(launch);
    add(launch, command->database);
    if (command->page)
        add(launch, silently(format("armtrace_export('html', 'output=' || %s)", quote_sql(command->page))));
    for (size_t i = 0; i < command->statements.count; i++) {
        const char *statement = command->statements.items[i];
        if (names_a_table(statement))
            add_report(launch, statement);
        else // sqlite3 would take a leading SQL comment for an option.
            add(launch, *statement == '-' ? format(" %s", statement) : statement);
    }
    shell_supervise(launch->arguments.items);
}

// Errors cannot be reworded here, since they would then race the prompt. Those of a script are the plainest.
static _Noreturn void run_interactively(struct launch *launch) {
    const char *trace = launch->command->trace;
    if (!strpbrk(trace, "*?[{") && !exists(trace))
        give_up(format("open %s", trace));
    add_extension(launch);
    add(launch, "-list");
    add(launch, "-noheader");
    add_first_sql(launch, format("SELECT %s", open_call(launch->command)));
    add_first(launch, ".bail off");
    add_first_sql(launch, greeting_sql);
    add_table_list(launch);
    add_mode(launch);
    add(launch, launch->command->database);
    shell_become(launch->arguments.items);
}

// Moves the recording to another descriptor, so that the keyboard can be standard input.
static void take_keyboard(struct command_line *command) {
    int keyboard = open("/dev/tty", O_RDONLY);
    if (keyboard < 0)
        misuse("the trace is on standard input, so give the SQL as an argument");
    int recording = dup(STDIN_FILENO);
    if (recording < 0 || dup2(keyboard, STDIN_FILENO) < 0)
        give_up("read from the terminal");
    close(keyboard);
    command->trace = format("/dev/fd/%d", recording);
}

int main(int count, char **arguments) {
    struct command_line command = command_line_parse(arguments + (count > 0));
    bool has_work = command.statements.count || command.page;
    if (!has_work && strcmp(command.trace, "-") == 0)
        take_keyboard(&command);
    struct launch launch = {.command = &command};
    measure_output(&launch);
    add(&launch, shell_program());
    add(&launch, "-bail");
    if (has_work || !isatty(STDIN_FILENO))
        run_statements(&launch);
    run_interactively(&launch);
}
