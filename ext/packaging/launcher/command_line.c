#include "ext/packaging/launcher/command_line.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char usage[] = {
#include "ext/packaging/launcher/usage.txt.bytes"
};

static const char default_trace[] = "perf.data";
static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

// The shell's modes that are options of their own here. Its `html` is not: --html writes the page.
static const char *const modes[] = {"ascii", "box",      "column", "csv",   "json", "line",
                                    "list",  "markdown", "quote",  "table", "tabs", NULL};
static const char *const other_modes[] = {"html", "insert", "tcl", NULL};

// The words that an SQL statement can start with.
static const char *const keywords[] = {"alter",  "analyze", "attach",  "begin",   "commit",   "create",
                                       "delete", "detach",  "drop",    "end",     "explain",  "insert",
                                       "pragma", "reindex", "release", "replace", "rollback", "savepoint",
                                       "select", "update",  "vacuum",  "values",  "with",     NULL};

void misuse(const char *message) {
    fprintf(stderr, "armtrace: %s\nTry 'armtrace --help'.\n", message);
    exit(STATUS_MISUSED);
}

// The entry of `words` that equals the first `length` characters of `text`, or NULL.
static const char *find_word(const char *const *words, const char *text, size_t length) {
    for (; *words; words++)
        if (strlen(*words) == length && strncasecmp(*words, text, length) == 0)
            return *words;
    return NULL;
}

bool names_a_table(const char *statement) {
    size_t length = strspn(statement, name_characters);
    if (!isalpha((unsigned char)*statement) || find_word(keywords, statement, length))
        return false;
    return !statement[length] || strchr(" (;", statement[length]);
}

// A first argument that is no file may be a statement for perf.data. One that could be either a missing file
// or a report is taken for a report only if there is a perf.data to run it on.
static bool is_statement(const char *argument) {
    if (exists(argument))
        return false;
    const char *text = argument + strspn(argument, " \t\n");
    size_t length = strspn(text, name_characters);
    if (find_word(keywords, text, length))
        return text[length] && strchr(" \t\n(", text[length]);
    if (*text == '.')
        return islower((unsigned char)text[1]) && !strpbrk(text + 1, "./");
    if (strncmp(text, "-- ", 3) == 0 || strncmp(text, "/* ", 3) == 0)
        return true;
    return names_a_table(text) && exists(default_trace);
}

static void set_mode(struct command_line *command, const char *name) {
    command->mode = find_word(modes, name, strlen(name));
    if (!command->mode)
        command->mode = find_word(other_modes, name, strlen(name));
    if (!command->mode)
        misuse(format("unknown output mode %s", name));
}

static void set_option(struct command_line *command, char *key, const char *value) {
    if (strcmp(key, "database") == 0) {
        // sqlite3 would take some relative paths for options or URIs.
        bool is_plain = *value == '/' || strcmp(value, ":memory:") == 0;
        command->database = is_plain ? value : format("./%s", value);
    } else if (strcmp(key, "html") == 0) {
        command->page = value;
    } else if (strcmp(key, "input") == 0 || strcmp(key, "i") == 0) {
        command->trace = value;
    } else if (strcmp(key, "mode") == 0) {
        set_mode(command, value);
    } else {
        for (char *dash = strchr(key, '-'); dash; dash = strchr(dash, '-'))
            *dash = '_';
        list_add(&command->trace_options, format("%s=%s", key, value));
    }
}

// False if `name` is not an option without a value.
static bool set_flag(struct command_line *command, const char *name) {
    if (strcmp(name, "h") == 0 || strcmp(name, "help") == 0) {
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    }
    if (strcmp(name, "version") == 0) {
        puts("armtrace " ARMTRACE_VERSION);
        exit(EXIT_SUCCESS);
    }
    if (strcmp(name, "header") == 0 || strcmp(name, "noheader") == 0)
        command->has_header = strcmp(name, "header") == 0;
    else if (find_word(modes, name, strlen(name)))
        set_mode(command, name);
    else
        return false;
    return true;
}

static bool is_option(const char *argument) {
    if (*argument != '-' || !argument[1])
        return false;
    return argument[1] != '-' || islower((unsigned char)argument[2]);
}

// Returns how many arguments it took. Flags also work with one dash, as in sqlite3.
static size_t read_option(struct command_line *command, char **arguments) {
    bool is_long = arguments[0][1] == '-';
    char *name = arguments[0] + (is_long ? 2 : 1);
    if (set_flag(command, name))
        return 1;
    if (!is_long && strcmp(name, "i") != 0)
        misuse(format("unknown option %s", arguments[0]));
    char *equals = strchr(name, '=');
    if (equals) {
        set_option(command, format("%.*s", (int)(equals - name), name), equals + 1);
        return 1;
    }
    if (!arguments[1])
        misuse(format("%s is not an option, or needs a value", arguments[0]));
    set_option(command, format("%s", name), arguments[1]);
    return 2;
}

static void choose_trace(struct command_line *command) {
    struct list *statements = &command->statements;
    if (command->trace)
        return;
    if (statements->count && !is_statement(statements->items[0])) {
        command->trace = *statements->items++;
        statements->count--;
        return;
    }
    if (!exists(default_trace)) {
        fprintf(stderr, "armtrace: there is no %s here; name a recording\n\n%s", default_trace, usage);
        exit(STATUS_MISUSED);
    }
    command->trace = default_trace;
}

struct command_line command_line_parse(char **arguments) {
    struct command_line command = {.database = ":memory:", .mode = "box", .has_header = true};
    bool options_ended = false;
    while (*arguments) {
        if (!options_ended && strcmp(*arguments, "--") == 0) {
            options_ended = true;
            arguments++;
        } else if (!options_ended && is_option(*arguments)) {
            arguments += read_option(&command, arguments);
        } else {
            list_add(&command.statements, *arguments++);
        }
    }
    choose_trace(&command);
    return command;
}
