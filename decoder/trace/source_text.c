#include "decoder/trace/source_text.h"

#include "decoder/base/file.h"
#include "decoder/base/printable.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 64 * MIB };

// A binary can name any path, and the text may go into a page that is shared. So only source code is read.
static bool looks_like_source(const char *path) {
    static const char suffixes[] =
        "*.@(c|h|cc|hh|cpp|hpp|cxx|hxx|c++|tcc|inc|inl|ipp|def|m|mm|cu|s|asm|rs|go|zig|d|swift|f|for|f77|f90|f95|f03|f08|ada|adb|ads|java|kt|js|py|pyx|y|l)";
    bool is_standard_header = strstr(path, "/include/c++/") && !strstr(strstr(path, "/include/c++/"), "..");
    return is_standard_header || fnmatch(suffixes, path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool is_readable_source(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= LARGEST_FILE &&
           access(path, R_OK) == 0;
}

static char *find_under(const char *folder, const char *path) {
    for (const char *tail = path; tail; tail = strchr(tail + 1, '/')) {
        char *candidate = text_format("%s/%s", folder, tail);
        if (!candidate || is_readable_source(candidate))
            return candidate;
        free(candidate);
    }
    return NULL;
}

static char *find(const char *path, const char *folder) {
    if (!looks_like_source(path))
        return NULL;
    char *found = folder ? find_under(folder, path) : NULL;
    return found || failed() || !is_readable_source(path) ? found : text_copy(path);
}

// Tabs stay. Other control characters, and bytes that are not UTF-8, become '?'.
static void keep_as_text(char *line) {
    for (char *tab; (tab = strchr(line, '\t')); line = tab + 1) {
        *tab = '\0';
        make_printable(line);
        *tab = '\t';
    }
    make_printable(line);
}

// Ends each line with a NUL, whether it ended in LF or CR LF.
static bool split_lines(struct source_text *text) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t size = text->bytes.count;
    char *bytes = (char *)text->bytes.items;
    for (size_t start = starts_with(bytes, byte_order_mark) ? strlen(byte_order_mark) : 0; start < size;) {
        const char *newline = memchr(bytes + start, '\n', size - start);
        size_t end = newline ? (size_t)(newline - bytes) : size;
        bytes[end > start && bytes[end - 1] == '\r' ? end - 1 : end] = '\0';
        keep_as_text(bytes + start);
        if (!vector_push(&text->line_starts, start))
            return false;
        start = end + 1;
    }
    return true;
}

static bool load(struct source_text *text, const char *path, const char *folder) {
    char *found = find(path, folder);
    struct file *file = found ? file_open(found) : NULL;
    free(found);
    if (file && file_read_all(file, LARGEST_FILE, &text->bytes))
        split_lines(text);
    file_close(file);
    return !failed();
}

// Takes over `request`.
static bool switch_to(struct source_text *text, char *request, const char *path, const char *folder) {
    free(text->request);
    text->request = NULL;
    text->bytes.count = text->line_starts.count = 0;
    if (load(text, path, folder))
        text->request = request;
    else
        free(request);
    return text->request;
}

const char *source_text_line(struct source_text *text, const char *path, const char *folder, int64_t number) {
    char *request = text_format("%s\n%s", folder ? folder : "", path);
    if (!request)
        return NULL;
    if (text->request && strcmp(text->request, request) == 0)
        free(request);
    else if (!switch_to(text, request, path, folder))
        return NULL;
    bool exists = number >= 1 && (uint64_t)number <= text->line_starts.count;
    return exists ? (char *)text->bytes.items + text->line_starts.items[number - 1] : NULL;
}

void source_text_free(struct source_text *text) {
    free(text->request);
    vector_free(&text->bytes);
    vector_free(&text->line_starts);
    *text = (struct source_text){0};
}
