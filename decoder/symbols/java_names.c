// A mapping file has a line for each class, and indented below it one for each field and method:
//
//     com.shop.Cart -> a.b:
//         12:15:int total(boolean):40:43 -> c
#include "decoder/symbols/java_names.h"

#include "decoder/base/cancellation.h"
#include "decoder/symbols/text_lines.h"

#define MAX_MAPPING_SIZE (1024 * MIB)
enum { MAX_ALTERNATIVES_LENGTH = 1024 };

// A class or a method. Overloads can share an obfuscated name, and then `original` lists them all.
struct renaming {
    const char *obfuscated, *original;
};

// All renamings, by "class" or "class.method".
struct java_names {
    struct map classes, methods;
    struct arena arena;
};

// A method's line. `range` is the obfuscated line numbers before it, or "".
struct method_line {
    const char *range, *original, *obfuscated;
};

// The state of reading one file. A method waits in `pending` until the next line shows that it was not
// inlined.
struct mapping_reader {
    struct java_names *names;
    const struct renaming *class;
    struct method_line pending;
};

static bool is_renaming_of(const void *object, const void *wanted) {
    return strcmp(((const struct renaming *)object)->obfuscated, wanted) == 0;
}

static struct renaming *find_renaming(const struct map *map, const char *obfuscated, uint64_t *key) {
    *key = hash_text(obfuscated);
    return map_find(map, key, is_renaming_of, obfuscated);
}

// Finds or adds it. `obfuscated` is in the arena, or NULL after a failure.
static struct renaming *renaming_for(struct java_names *names, struct map *map, const char *obfuscated) {
    uint64_t key;
    struct renaming *renaming = obfuscated ? find_renaming(map, obfuscated, &key) : NULL;
    if (renaming || !obfuscated)
        return renaming;
    renaming = ARENA_NEW(&names->arena, struct renaming);
    if (!renaming)
        return NULL;
    renaming->obfuscated = obfuscated;
    return map_put(map, key, renaming) ? renaming : NULL;
}

static bool lists(const char *alternatives, const char *name) {
    size_t length = strlen(name);
    for (const char *at = alternatives; (at = strstr(at, name)); at++)
        if ((at == alternatives || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static bool add_pending_method(struct mapping_reader *reader) {
    struct method_line method = reader->pending;
    reader->pending = (struct method_line){0};
    if (!method.original || !reader->class)
        return true;
    struct arena *arena = &reader->names->arena;
    const char *obfuscated = arena_format(arena, "%s.%s", reader->class->obfuscated, method.obfuscated);
    struct renaming *renaming = renaming_for(reader->names, &reader->names->methods, obfuscated);
    bool has_class = strchr(method.original, '.');
    const char *original = arena_format(arena, "%s%s%s", has_class ? "" : reader->class->original,
                                        has_class ? "" : ".", method.original);
    if (!renaming || !original)
        return false;
    if (!renaming->original)
        renaming->original = original;
    else if (strlen(renaming->original) < MAX_ALTERNATIVES_LENGTH && !lists(renaming->original, original))
        renaming->original = arena_format(arena, "%s or %s", renaming->original, original);
    return renaming->original != NULL;
}

static bool read_class(struct mapping_reader *reader, const char *original, const char *obfuscated) {
    if (!add_pending_method(reader))
        return false;
    struct arena *arena = &reader->names->arena;
    struct renaming *class = renaming_for(reader->names, &reader->names->classes,
                                          arena_text(arena, obfuscated, strlen(obfuscated) - 1));
    if (class)
        class->original = arena_text(arena, original, SIZE_MAX);
    reader->class = class;
    return !failed();
}

// Consecutive lines with one range are a chain of inlined methods, of which the last is the one that exists.
static bool read_member(struct mapping_reader *reader, char *declaration, const char *obfuscated) {
    char *parameters = strchr(declaration, '(');
    if (!parameters)
        return true; // a field
    *parameters = 0;
    char *space = strrchr(declaration, ' ');
    if (!space)
        return true;
    declaration[strspn(declaration, "0123456789:")] = 0;
    const struct method_line *before = &reader->pending;
    bool holds_pending = before->original && *declaration && strcmp(before->range, declaration) == 0 &&
                         strcmp(before->obfuscated, obfuscated) == 0;
    if (!holds_pending && !add_pending_method(reader))
        return false;
    reader->pending =
        (struct method_line){.range = declaration, .original = space + 1, .obfuscated = obfuscated};
    return true;
}

static bool read_line(struct mapping_reader *reader, char *line) {
    char *arrow = strstr(line, " -> ");
    if (*line == '#' || !arrow)
        return true;
    *arrow = 0;
    const char *obfuscated = arrow + strlen(" -> ");
    return ends_with(obfuscated, ":") ? read_class(reader, line, obfuscated)
                                      : read_member(reader, line, obfuscated);
}

static bool read_mapping(struct java_names *names, const char *path) {
    struct mapping_reader reader = {.names = names};
    struct file *file = file_open(path);
    byte_vector text = {0};
    bool ok = file && file_read_all(file, MAX_MAPPING_SIZE, &text);
    for (char *rest = (char *)text.items, *line; ok && (line = take_line(&rest));)
        ok = keep_going() && read_line(&reader, line);
    ok = ok && add_pending_method(&reader);
    vector_free(&text);
    file_close(file);
    return (ok && reader.class) ||
           fail("proguard=%s: it has no line of the form 'ORIGINAL -> OBFUSCATED:'", path);
}

static bool read_mappings(void *subject) {
    struct binaries *binaries = subject;
    struct java_names *names = NEW(struct java_names);
    if (!names)
        return false;
    FOR_EACH (path, &binaries->options->search.proguard)
        if (!read_mapping(names, *path)) {
            java_names_free(names);
            return false;
        }
    binaries->java_names = names;
    return true;
}

static bool holds_java(const struct binary *binary) {
    const char *path = binary->file->path;
    return binary->is_bytecode || binary->file->kind == FILE_JIT || ends_with(path, ".odex") ||
           ends_with(path, ".oat") || ends_with(path, ".dex");
}

// For a method that kept its name in a class that did not.
static const char *restore_class(struct binary *binary, const char *name, const char *dot) {
    char *obfuscated = text_format("%.*s", (int)(dot - name), name);
    if (!obfuscated)
        return NULL;
    uint64_t key;
    const struct renaming *class = find_renaming(&binary->set->java_names->classes, obfuscated, &key);
    free(obfuscated);
    return class ? binary_keep_text(binary, text_format("%s%s", class->original, dot)) : name;
}

const char *restore_java_name(struct binary *binary, const char *name) {
    const char *dot = strrchr(name, '.');
    if (!binary->options->search.proguard.count || !dot || !holds_java(binary))
        return name;
    if (!run_once(&binary->set->java_names_read, read_mappings, binary->set))
        return NULL;
    uint64_t key;
    const struct renaming *method = find_renaming(&binary->set->java_names->methods, name, &key);
    return method ? method->original : restore_class(binary, name, dot);
}

void java_names_free(struct java_names *names) {
    if (!names)
        return;
    map_free(&names->classes);
    map_free(&names->methods);
    arena_free(&names->arena);
    free(names);
}
