#include "decoder/recording/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <strings.h>

#define MAX_INI_SIZE MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { MAX_INI_ENTRIES = 10000 };

// Where inih has got to in the text.
struct parse {
    struct ini_file *ini;
    struct arena *arena;
    const char *rest;
    int line;
    bool continues;
};

// inih would end a key like "TRCIDR0(id:0x78)" at its colon, and knows only ';' for a comment after a value.
static void adapt_line(char *line) {
    char *comment = strstr(line, " # ");
    if (comment)
        comment[1] = ';';
    const char *equals = strchr(line, '=');
    for (char *at = line; equals && at < equals; at++)
        if (*at == ':')
            *at = ' ';
}

static const char *after_line_end(const char *end) {
    if (starts_with(end, "\r\n"))
        return end + 2;
    return *end ? end + 1 : end;
}

// Feeds inih lines without their indent, which it would take for a continuation, and uses just that to pass
// a list that is longer than its line buffer.
static char *next_line(char *line, int size, void *context) {
    struct parse *parse = context;
    if (!*parse->rest || failed())
        return NULL;
    const char *start = parse->rest + strspn(parse->rest, " \t");
    size_t length = strcspn(start, "\r\n"), room = (size_t)size - 3;
    bool is_prose =
        *start == ';' || *start == '#' || strncasecmp(start, "description", strlen("description")) == 0;
    const char *comma = length > room && !is_prose ? memrchr(start, ',', room) : NULL;
    parse->line += !parse->continues;
    if (length > room && !is_prose && !comma) {
        fail("%s, line %d: longer than the limit of %zu characters", parse->ini->path, parse->line, room);
        return NULL;
    }
    snprintf(line, (size_t)size, "%s%.*s", parse->continues ? " " : "",
             (int)(comma ? (size_t)(comma - start) : MIN(length, room)), start);
    adapt_line(line);
    parse->continues = comma != NULL;
    parse->rest = comma ? comma + 1 : after_line_end(start + length);
    return line;
}

static const char *keep_trimmed(struct arena *arena, const char *text) {
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    bool quoted = length >= 2 && text[0] == '"' && text[length - 1] == '"';
    return quoted ? arena_text(arena, text + 1, length - 2) : arena_text(arena, text, length);
}

static int add_entry(void *context, const char *section, const char *key, const char *value) {
    struct parse *parse = context;
    if (parse->ini->entries.count == MAX_INI_ENTRIES)
        return fail("%s has more than the limit of %d entries", parse->ini->path, MAX_INI_ENTRIES);
    struct ini_entry entry = {.section = keep_trimmed(parse->arena, section),
                              .key = keep_trimmed(parse->arena, key),
                              .value = keep_trimmed(parse->arena, value)};
    return !failed() && vector_push(&parse->ini->entries, entry);
}

bool ini_file_read(struct ini_file *ini, const struct file *file, struct arena *arena) {
    byte_vector text = {0};
    ini->path = file->path;
    if (file_read_all(file, MAX_INI_SIZE, &text)) {
        struct parse parse = {.ini = ini, .arena = arena, .rest = (char *)text.items};
        if (strlen(parse.rest) != text.count)
            fail("%s holds NUL bytes; save it as UTF-8, not UTF-16", ini->path);
        parse.rest += starts_with(parse.rest, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        int bad_line = ini_parse_stream(next_line, &parse, add_entry, &parse);
        if (bad_line)
            fail("%s, line %d: expected [section] or key=value", ini->path, bad_line);
    }
    vector_free(&text);
    return !failed();
}

void ini_file_free(struct ini_file *ini) {
    vector_free(&ini->entries);
}

const char *ini_value(const struct ini_file *ini, const char *section, const char *key) {
    size_t length = strlen(key);
    FOR_EACH (entry, &ini->entries) {
        if (strncasecmp(entry->key, key, length) != 0 || strcasecmp(entry->section, section) != 0)
            continue;
        char next = entry->key[length + strspn(entry->key + length, " \t")];
        if (next == 0 || next == '(')
            return entry->value;
    }
    return NULL;
}

bool ini_number(const struct ini_file *ini, const char *section, const char *key, uint64_t *number) {
    const char *text = ini_value(ini, section, key);
    if (!text)
        return true;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return (isdigit((unsigned char)*text) && !*end && errno == 0) ||
           fail("%s: %s=%s is not a number; write hexadecimal with 0x", ini->path, key, text);
}
