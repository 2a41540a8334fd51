// Cutting up the text files that hold names.
#pragma once

#include "decoder/symbols/search.h"

#include <ctype.h>

// A search's `accept` that reads any file into the byte_vector that is the search's result.
const char *accept_text(struct search *search, struct file *file, const char *path);

// Cuts the next line out of `*text`, without a byte order mark or white space around it. NULL at the end.
char *take_line(char **text);
// A number with blanks after it.
bool take_hex(char **line, uint64_t *value);
