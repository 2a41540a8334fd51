#include "ext/page/short_name.h"

#include "decoder/base/text.h"

#include <ctype.h>

static const char elided_arguments[] = "<…>";

// A name that is being shortened.
struct shortening {
    const char *rest;
    byte_vector *text;
    size_t word_start;  // in `text`: after the last space that could end a return type
    bool in_identifier; // a bracket here belongs to what came just before
    bool past_name;     // no return type can follow
};

static bool is_identifier_character(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

// Of the brackets that `text` starts with, and what they hold; 0 if they never close. A < or > within
// parentheses may be an operator.
static size_t bracketed_length(const char *text) {
    size_t round = 0;
    size_t angled = 0;
    for (const char *at = text; *at; at++) {
        if (*at == '(')
            round++;
        else if (*at == ')' && round)
            round--;
        else if (*at == '<' && !round)
            angled++;
        else if (*at == '>' && !round)
            angled--;
        if (!round && !angled)
            return (size_t)(at - text) + 1;
    }
    return 0;
}

static bool skip(struct shortening *name, const char *prefix) {
    if (!starts_with(name->rest, prefix))
        return false;
    name->rest += strlen(prefix);
    return true;
}

static bool keep(struct shortening *name, size_t length) {
    name->rest += length;
    return bytes_append(name->text, name->rest - length, length);
}

static bool keep_operator(struct shortening *name) {
    const char *symbol = name->rest + strlen("operator");
    size_t length = starts_with(symbol, "()") ? 2 : strspn(symbol, "<>=!+-*/%&|^~[],");
    bool has_space = starts_with(symbol + length, " <");
    if (!keep(name, strlen("operator") + length))
        return false;
    name->rest += has_space;
    name->in_identifier = true;
    name->past_name = true;
    return true;
}

static bool ends_in_arguments(const byte_vector *text) {
    size_t length = strlen(elided_arguments);
    return text->count >= length && memcmp(text->items + text->count - length, elided_arguments, length) == 0;
}

// Only a template's name includes its return type.
static void drop_parameters(struct shortening *name, size_t length) {
    byte_vector *text = name->text;
    if (ends_in_arguments(text)) {
        text->count -= name->word_start;
        memmove(text->items, text->items + name->word_start, text->count);
    }
    name->word_start = 0;
    name->past_name = true;
    name->rest += length;
    while (skip(name, " const") || skip(name, " volatile") || skip(name, " &&") || skip(name, " &"))
        continue;
}

static bool shorten_brackets(struct shortening *name) {
    size_t length = bracketed_length(name->rest);
    if (!length)
        return keep(name, strlen(name->rest));
    if (*name->rest == '(') {
        drop_parameters(name, length);
        return true;
    }
    name->rest += length;
    return bytes_append(name->text, elided_arguments, strlen(elided_arguments));
}

static bool shorten_next(struct shortening *name) {
    if (skip(name, "(anonymous namespace)::") || skip(name, "[abi:cxx11]"))
        return true;
    char next = *name->rest;
    if (name->in_identifier && (next == '(' || next == '<'))
        return shorten_brackets(name);
    if (!name->in_identifier && starts_with(name->rest, "operator") &&
        !is_identifier_character(name->rest[strlen("operator")]))
        return keep_operator(name);
    if (next == ' ' && !name->past_name)
        name->word_start = name->text->count + 1;
    name->in_identifier = is_identifier_character(next);
    return keep(name, 1);
}

bool short_name(const char *name, byte_vector *text) {
    struct shortening shortening = {.rest = name, .text = text};
    while (*shortening.rest)
        if (!shorten_next(&shortening))
            return false;
    if (!bytes_append(text, "", 1))
        return false;
    text->count--;
    return true;
}
