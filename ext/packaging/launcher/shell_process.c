#include "ext/packaging/launcher/shell_process.h"

#include "ext/packaging/launcher/support.h"

#include <pty.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// How the versions of the shell start the error of a statement that has no line in a script of the user's.
static const char shell_prefix[] =
    "^(Error: (stepping, |in prepare, )?|Runtime error near line 1: armtrace: |"
    "(Parse error|Runtime error|Error) (in [^:]* argument|near line [0-9]+ of /proc/self/fd/[0-9]+): )"
    "(armtrace: )?";

void shell_become(const char *const *arguments) {
    execvp(arguments[0], (char *const *)arguments);
    give_up(format("run %s", arguments[0]));
}

// The extension shows its progress only on a terminal, so a terminal stands in for one.
static void open_error_channel(int *read_end, int *write_end) {
    struct termios settings;
    if (tcgetattr(STDERR_FILENO, &settings) == 0) {
        cfmakeraw(&settings);
        if (openpty(read_end, write_end, NULL, &settings, NULL) == 0)
            return;
    }
    int ends[2];
    if (pipe(ends))
        give_up("make a pipe");
    *read_end = ends[0];
    *write_end = ends[1];
}

static void print_error(const regex_t *prefix, const char *line) {
    regmatch_t match;
    if (regexec(prefix, line, 1, &match, 0) == 0)
        fprintf(stderr, "armtrace: %s", line + match.rm_eo);
    else
        fputs(line, stderr);
}

// Progress ends in a carriage return, and must not wait for the end of its line.
static void relay_errors(int descriptor) {
    regex_t prefix;
    FILE *errors = fdopen(descriptor, "r");
    if (!errors || regcomp(&prefix, shell_prefix, REG_EXTENDED))
        give_up("read the shell's errors");
    char line[BUFSIZ];
    size_t length = 0;
    int next;
    do {
        next = getc(errors);
        if (next != EOF)
            line[length++] = (char)next;
        if (next == EOF || next == '\n' || next == '\r' || length == sizeof line - 1) {
            line[length] = 0;
            print_error(&prefix, line);
            length = 0;
        }
    } while (next != EOF);
    regfree(&prefix);
    fclose(errors);
}

static _Noreturn void end_as(pid_t child) {
    int status;
    if (waitpid(child, &status, 0) < 0)
        give_up("wait for the shell");
    if (WIFEXITED(status))
        exit(WEXITSTATUS(status));
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    exit(STATUS_FAILED);
}

void shell_supervise(const char *const *arguments) {
    int read_end;
    int write_end;
    open_error_channel(&read_end, &write_end);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child < 0)
        give_up("start the shell");
    if (child == 0) {
        // A signal that ends the launcher alone must not leave the query running.
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(write_end, STDERR_FILENO);
        close(read_end);
        close(write_end);
        shell_become(arguments);
    }
    close(write_end);
    relay_errors(read_end);
    end_as(child);
}
