// Static functions and variables of different source files can share a name. Each then gets a tag, which
// symbol_name shows after it: its source file if that is enough, else its rank by address. Neither depends on
// where the code was loaded, so tagged names still compare between recordings.
#include "decoder/symbols/symbol_table.h"

// A local symbol that shares its name.
struct namesake {
    const struct symbol *symbol;
    const char *source; // "" when unknown
};

typedef VECTOR(struct namesake) namesake_vector;

static const char *source_of(const struct symbol_table *table, const struct symbol *symbol) {
    size_t after =
        PARTITION_POINT(i, 0, table->sources.count, table->sources.items[i].first_order <= symbol->order);
    return after ? table->sources.items[after - 1].name : "";
}

static bool takes_part(const struct symbol *symbol) {
    return !symbol->is_alias && symbol->type != SYMBOL_PLT && symbol->end > symbol->address;
}

static bool has_name(const void *object, const void *wanted) {
    return strcmp(((const struct symbol *)object)->mangled_name, wanted) == 0;
}

static bool add_namesake(const struct symbol_table *table, const struct symbol *symbol,
                         namesake_vector *namesakes) {
    return vector_push(namesakes, (struct namesake){.symbol = symbol, .source = source_of(table, symbol)});
}

// Looks for the names of the local symbols, or of the others, among the local ones met so far. May list a
// symbol several times.
static bool find_namesakes(const struct symbol_table *table, bool of_locals, struct map *locals,
                           namesake_vector *namesakes) {
    FOR_EACH (symbol, &table->symbols) {
        if (!takes_part(symbol) || (symbol->binding == BINDING_LOCAL) != of_locals)
            continue;
        uint64_t key = hash_text(symbol->mangled_name);
        const struct symbol *first = map_find(locals, &key, has_name, symbol->mangled_name);
        if (first && !add_namesake(table, first, namesakes))
            return false;
        if (of_locals && !(first ? add_namesake(table, symbol, namesakes) : map_put(locals, key, symbol)))
            return false;
    }
    return true;
}

static int compare_names(const struct namesake *a, const struct namesake *b) {
    return strcmp(a->symbol->mangled_name, b->symbol->mangled_name);
}

static int compare_origins(const struct namesake *a, const struct namesake *b) {
    int by_name = compare_names(a, b);
    return by_name ? by_name : strcmp(a->source, b->source);
}

static int compare_namesakes(const void *left, const void *right) {
    const struct namesake *a = left, *b = right;
    int by_origin = compare_origins(a, b);
    return by_origin ? by_origin : COMPARE(a->symbol, b->symbol);
}

static void drop_repeats(namesake_vector *namesakes) {
    size_t kept = 0;
    FOR_EACH (namesake, namesakes)
        if (!kept || namesake->symbol != namesakes->items[kept - 1].symbol)
            namesakes->items[kept++] = *namesake;
    namesakes->count = kept;
}

static bool add_tags(struct symbol_table *table, const namesake_vector *namesakes) {
    size_t rank = 0;
    FOR_EACH (namesake, namesakes) {
        bool follows_same = namesake > namesakes->items && compare_origins(namesake - 1, namesake) == 0;
        bool precedes_same =
            namesake < vector_last(namesakes) && compare_origins(namesake, namesake + 1) == 0;
        rank = follows_same ? rank + 1 : 1;
        const char *tag = namesake->source;
        if (follows_same || precedes_same || !*tag)
            tag = arena_format(&table->names, "%s#%zu", namesake->source, rank);
        if (!tag || !map_put(&table->tags, namesake->symbol->order, tag))
            return false;
    }
    return true;
}

bool symbol_table_tag_namesakes(struct symbol_table *table) {
    struct map locals = {0};
    namesake_vector namesakes = {0};
    if (find_namesakes(table, true, &locals, &namesakes) && locals.count)
        find_namesakes(table, false, &locals, &namesakes);
    vector_sort(&namesakes, compare_namesakes);
    drop_repeats(&namesakes);
    bool ok = !failed() && add_tags(table, &namesakes);
    map_free(&locals);
    vector_free(&namesakes);
    return ok;
}
