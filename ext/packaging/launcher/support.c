#include "ext/packaging/launcher/support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void give_up(const char *action) {
    fprintf(stderr, "armtrace: cannot %s: %s\n", action, strerror(errno));
    exit(STATUS_FAILED);
}

bool exists(const char *path) {
    struct stat status;
    return stat(path, &status) == 0;
}

static void *resize(void *memory, size_t count, size_t size) {
    void *resized = reallocarray(memory, count, size);
    if (!resized)
        give_up("allocate memory");
    return resized;
}

void list_add(struct list *list, const char *item) {
    list->items = resize(list->items, list->count + 2, sizeof *list->items);
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
}

char *format(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char *text;
    int length = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    if (length < 0)
        give_up("allocate memory");
    return text;
}

// Between two `mark`s, with `escape` before each mark or escape in the text.
static char *quote(const char *text, char mark, char escape) {
    char *quoted = resize(NULL, strlen(text) + 2, 2);
    char *end = quoted;
    *end++ = mark;
    for (; *text; text++) {
        if (*text == mark || *text == escape)
            *end++ = escape;
        *end++ = *text;
    }
    *end++ = mark;
    *end = 0;
    return quoted;
}

char *quote_sql(const char *text) {
    return quote(text, '\'', '\'');
}

char *quote_argument(const char *text) {
    return quote(text, '"', '\\');
}
