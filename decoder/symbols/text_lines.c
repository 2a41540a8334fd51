#include "decoder/symbols/text_lines.h"

#define MAX_TEXT_SIZE (1024 * MIB)

const char *accept_text(struct search *search, struct file *file, const char *path) {
    (void)path;
    byte_vector *text = search->result;
    text->count = 0;
    if (!file_read_all(file, MAX_TEXT_SIZE, text))
        return "unreadable";
    const char *problem = search->check_text ? search->check_text(search, (const char *)text->items) : NULL;
    if (!problem)
        file_close(file);
    return problem;
}

char *take_line(char **text) {
    if (starts_with(*text, "\xef\xbb\xbf"))
        *text += 3;
    char *line = *text + strspn(*text, " \t\r\n"), *end = line + strcspn(line, "\r\n");
    if (!*line)
        return NULL;
    *text = end + (*end != 0);
    while (end[-1] == ' ' || end[-1] == '\t')
        end--;
    *end = 0;
    return line;
}

bool take_hex(char **line, uint64_t *value) {
    char *start = *line;
    *value = strtoull(start, line, 16);
    size_t blanks = strspn(*line, " \t");
    *line += blanks;
    return blanks && isxdigit((unsigned char)*start);
}
