#include "decoder/options/options.h"

#include "decoder/options/resources.h"

#include <strings.h>

enum { MAX_KEYS = 64 };

// Every option, with the keys apart in the form that option_key takes.
struct catalogue {
    const struct option_definition *definitions[MAX_KEYS];
    const char *keys[MAX_KEYS + 1];
};

static bool set_name(struct options *options, const char *key, const char *value) {
    (void)key;
    options->name = arena_format(&options->arena, "%s", value);
    return options->name != NULL;
}

static struct catalogue list_options(void) {
    static const struct option_definition own[] = {{.key = "name", .set = set_name}, {0}};
    const struct option_definition *groups[] = {own, search_option_definitions, resource_option_definitions,
                                                input_option_definitions};
    struct catalogue catalogue = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct option_definition *definition = groups[i]; definition->key; definition++) {
            catalogue.definitions[count] = definition;
            catalogue.keys[count++] = definition->key;
        }
    return catalogue;
}

// The text after "key=", or NULL if the assignment has another key.
static const char *value_for(const char *assignment, const char *key) {
    const char *at = assignment + strspn(assignment, " ");
    if (strncasecmp(at, key, strlen(key)) != 0)
        return NULL;
    at += strlen(key);
    at += strspn(at, " ");
    return *at == '=' ? at + 1 + strspn(at + 1, " ") : NULL;
}

static void fail_unknown(const char *assignment, const char *const *known) {
    byte_vector list = {0};
    for (size_t i = 0; known[i]; i++)
        bytes_format(&list, "%s%s", i ? ", " : "", known[i]);
    if (list.items)
        fail("unknown option '%s'; options are key=value, with the keys %s", assignment, (char *)list.items);
    vector_free(&list);
}

int option_key(const char *assignment, const char *const *known, const char **value) {
    for (int i = 0; known[i]; i++) {
        *value = value_for(assignment, known[i]);
        if (!*value)
            continue;
        if (**value)
            return i;
        fail("the option %s needs a value", known[i]);
        return -1;
    }
    fail_unknown(assignment, known);
    return -1;
}

bool is_search_option(const char *assignment) {
    for (const struct option_definition *definition = search_option_definitions; definition->key;
         definition++)
        if (value_for(assignment, definition->key))
            return true;
    return false;
}

bool options_read(struct options *options, const char *const *assignments, size_t count,
                  const char *directory) {
    options->directory = directory;
    struct catalogue catalogue = list_options();
    bool is_given[MAX_KEYS] = {false};
    for (size_t i = 0; i < count; i++) {
        const char *value;
        int number = option_key(assignments[i], catalogue.keys, &value);
        if (number < 0)
            return false;
        const struct option_definition *definition = catalogue.definitions[number];
        if (is_given[number] && !definition->is_repeatable)
            return fail("the option %s is given twice", definition->key);
        is_given[number] = true;
        if (!definition->set(options, definition->key, value))
            return false;
    }
    resources_settle(options);
    return true;
}

void options_free(struct options *options) {
    search_options_free(&options->search);
    arena_free(&options->arena);
}
