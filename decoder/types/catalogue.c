#include "decoder/types/catalogue.h"

#include "decoder/base/cancellation.h"
#include "decoder/guard/library_guard.h"

#include <dwarf.h>

enum { MAX_NESTING = 256 };

// A DIE, and the address or hash by which it is found.
struct entry {
    uint64_t key;
    Dwarf_Die die;
};

// DIEs by key.
struct listing {
    bool is_complete;
    VECTOR(struct entry) entries;
    interval_vector ranges;     // of functions, while they are listed
    struct intervals functions; // the index of each one's entry
};

struct catalogue {
    struct listing *functions; // one for each unit
    size_t unit_count;
    struct listing variables, variables_with_statics, aggregates;
    struct map seen; // during one walk: imported units, and aggregates that look the same
};

// A walk through DIEs that adds some to a listing.
struct walk {
    struct types *types;
    struct listing *listing;
    void (*visit)(struct walk *walk, Dwarf_Die *die);
    bool enters_functions, enters_types, follows_imports;
};

static void free_listing(struct listing *listing) {
    vector_free(&listing->entries);
    vector_free(&listing->ranges);
    intervals_free(&listing->functions);
}

void catalogue_free(struct catalogue *catalogue) {
    if (!catalogue)
        return;
    for (size_t i = 0; catalogue->functions && i < catalogue->unit_count; i++)
        free_listing(&catalogue->functions[i]);
    free(catalogue->functions);
    free_listing(&catalogue->variables);
    free_listing(&catalogue->variables_with_statics);
    free_listing(&catalogue->aggregates);
    map_free(&catalogue->seen);
    free(catalogue);
}

static struct catalogue *catalogue_of(struct types *types) {
    if (!types->catalogue)
        types->catalogue = NEW(struct catalogue);
    struct catalogue *catalogue = types->catalogue;
    if (!catalogue || catalogue->functions)
        return catalogue;
    catalogue->unit_count = types->index->units.count;
    catalogue->functions = allocate(catalogue->unit_count + 1, sizeof *catalogue->functions);
    return catalogue->functions ? catalogue : NULL;
}

static bool is_aggregate(int tag) {
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool is_first_sight(struct walk *walk, uint64_t key) {
    struct map *seen = &walk->types->catalogue->seen;
    return !map_number(seen, key) && map_put_number(seen, key, 1);
}

static bool enters(const struct walk *walk, int tag) {
    if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)
        return walk->enters_functions;
    return tag == DW_TAG_namespace || (walk->enters_types && is_aggregate(tag));
}

static void walk_children(struct walk *walk, Dwarf_Die *parent, int depth) {
    Dwarf_Die die, imported;
    Dwarf_Attribute attribute;
    if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        walk->visit(walk, &die);
        if (enters(walk, tag))
            walk_children(walk, &die, depth + 1);
        if (tag != DW_TAG_imported_unit || !walk->follows_imports || !library_may(LIBDW_READ_ENTRIES))
            continue;
        if (dwarf_formref_die(dwarf_attr(&die, DW_AT_import, &attribute), &imported) &&
            is_first_sight(walk, (uintptr_t)imported.addr))
            walk_children(walk, &imported, depth + 1);
    } while (!failed() && dwarf_siblingof(&die, &die) == 0);
}

static bool walk_unit(struct walk *walk, size_t number) {
    Dwarf_Die unit;
    if (keep_going() && library_may(LIBDW_READ_ENTRIES) &&
        line_index_unit_die(walk->types->index, number, &unit))
        walk_children(walk, &unit, 0);
    return !failed();
}

static int compare_entries(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->die.addr, b->die.addr);
}

static bool list_all_units(struct walk walk) {
    if (walk.listing->is_complete)
        return true;
    struct catalogue *catalogue = walk.types->catalogue;
    walk.listing->entries.count = 0;
    map_free(&catalogue->seen);
    for (size_t number = 0; number < catalogue->unit_count; number++)
        if (!walk_unit(&walk, number))
            return false;
    map_free(&catalogue->seen);
    vector_sort(&walk.listing->entries, compare_entries);
    walk.listing->is_complete = true;
    return true;
}

static void add_entry(struct walk *walk, uint64_t key, const Dwarf_Die *die) {
    (void)vector_push(&walk->listing->entries, (struct entry){.key = key, .die = *die});
}

static void visit_function(struct walk *walk, Dwarf_Die *die) {
    struct listing *listing = walk->listing;
    size_t before = listing->ranges.count;
    if (dwarf_tag(die) != DW_TAG_subprogram || dwarf_hasattr(die, DW_AT_declaration))
        return;
    add_die_ranges(walk->types->index, die, (uint32_t)listing->entries.count, &listing->ranges);
    if (listing->ranges.count > before)
        add_entry(walk, 0, die);
}

// Functions of different types can be folded into one piece of code. Their entries get a key of 1.
static void mark_folded_functions(struct listing *listing) {
    for (size_t i = 1; i < listing->ranges.count; i++) {
        const struct interval *range = &listing->ranges.items[i];
        if (range->start == range[-1].start && range->end == range[-1].end && range->value != range[-1].value)
            listing->entries.items[range->value].key = listing->entries.items[range[-1].value].key = 1;
    }
}

static bool list_functions(struct types *types, struct listing *listing, size_t unit) {
    if (listing->is_complete)
        return true;
    struct walk walk = {.types = types, .listing = listing, .visit = visit_function, .enters_types = true};
    // Only languages with local classes and closures define functions inside others.
    Dwarf_Die die;
    int language = line_index_unit_die(types->index, unit, &die) ? dwarf_srclang(&die) : 0;
    walk.enters_functions = language != DW_LANG_C99 && language != DW_LANG_C11 && language != DW_LANG_C89;
    free_listing(listing);
    if (!walk_unit(&walk, unit) || !intervals_build(&listing->functions, &listing->ranges))
        return false;
    mark_folded_functions(listing);
    vector_free(&listing->ranges);
    listing->is_complete = true;
    return true;
}

bool catalogue_function(struct types *types, uint64_t address, Dwarf_Die *function) {
    struct catalogue *catalogue = catalogue_of(types);
    uint32_t unit = intervals_find(&types->index->unit_ranges, address);
    if (!catalogue || unit == NO_INTERVAL || !list_functions(types, &catalogue->functions[unit], unit))
        return false;
    const struct listing *listing = &catalogue->functions[unit];
    uint32_t found = intervals_find(&listing->functions, address);
    if (found == NO_INTERVAL || listing->entries.items[found].key)
        return false;
    *function = listing->entries.items[found].die;
    return true;
}

// Clang merges small globals, and then adds an offset to the address of the whole.
static bool read_fixed_address(Dwarf_Attribute *location, uint64_t *address) {
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_getlocation(location, &operations, &count) != 0 || count == 0)
        return false;
    bool has_offset = count == 2 && operations[1].atom == DW_OP_plus_uconst;
    if (count > 1 && !has_offset)
        return false;
    Dwarf_Attribute indexed;
    *address = operations->number;
    if (operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index) {
        if (dwarf_getlocation_attr(location, operations, &indexed) != 0 ||
            dwarf_formaddr(&indexed, address) != 0)
            return false;
    } else if (operations->atom != DW_OP_addr) {
        return false;
    }
    *address += has_offset ? operations[1].number : 0;
    return true;
}

static void visit_variable(struct walk *walk, Dwarf_Die *die) {
    Dwarf_Attribute location;
    uint64_t address;
    if (dwarf_tag(die) != DW_TAG_variable || !dwarf_attr(die, DW_AT_location, &location))
        return;
    if (library_may(LIBDW_READ_ENTRIES) && read_fixed_address(&location, &address) && address != 0)
        add_entry(walk, address, die);
}

struct reach catalogue_variable(struct types *types, uint64_t address, bool with_local_statics) {
    struct catalogue *catalogue = catalogue_of(types);
    if (!catalogue)
        return (struct reach){0};
    struct listing *listing = with_local_statics ? &catalogue->variables_with_statics : &catalogue->variables;
    struct walk walk = {.types = types,
                        .listing = listing,
                        .visit = visit_variable,
                        .enters_functions = with_local_statics,
                        .enters_types = with_local_statics};
    if (!list_all_units(walk))
        return (struct reach){0};
    struct entry *entries = listing->entries.items;
    size_t after = PARTITION_POINT(i, 0, listing->entries.count, entries[i].key <= address);
    struct type *type = after ? type_of(types, &entries[after - 1].die) : NULL;
    if (!type || address - entries[after - 1].key >= (uint64_t)type->size)
        return (struct reach){0};
    return (struct reach){.type = type, .offset = (int64_t)(address - entries[after - 1].key)};
}

// Each unit repeats the types of its headers, and one copy is enough.
static void visit_aggregate(struct walk *walk, Dwarf_Die *die) {
    int tag = dwarf_tag(die);
    if ((!is_aggregate(tag) && tag != DW_TAG_typedef) || dwarf_hasattr(die, DW_AT_declaration))
        return;
    const char *name = die_name(die);
    int64_t size = 0, line = 0;
    die_number(die, DW_AT_byte_size, &size);
    die_number(die, DW_AT_decl_line, &line);
    uint64_t key = hash_text(name ? name : "");
    if (is_first_sight(walk, hash_mix(hash_mix(key, (uint64_t)size), (uint64_t)line << 8 | (unsigned)tag)))
        add_entry(walk, key, die);
}

static const char *without_keyword(const char *name) {
    static const char *const keywords[] = {"struct ", "class ", "union "};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (starts_with(name, keywords[i]))
            return name + strlen(keywords[i]);
    return name;
}

// The name that the DIE itself has: "" for an anonymous type.
static const char *without_scopes(const char *name) {
    const char *last = name;
    int brackets = 0;
    for (const char *at = name; *at; at++) {
        brackets += (*at == '<' || *at == '(' || *at == '[') - (*at == '>' || *at == ')' || *at == ']');
        if (brackets == 0 && starts_with(at, "::"))
            last = at + strlen("::");
    }
    return *last == '{' ? "" : last;
}

// `wanted` has no keyword.
static struct type *aggregate_if_named(struct types *types, Dwarf_Die *die, const char *wanted,
                                       bool is_exact) {
    bool is_typedef = dwarf_tag(die) == DW_TAG_typedef;
    if (is_typedef && is_exact)
        return NULL;
    struct type *type = type_from_die(types, die);
    const char *name = type && type->kind == TYPE_AGGREGATE ? type_name(types, type) : NULL;
    if (!name)
        return NULL;
    bool has_no_scopes = !is_exact && without_scopes(wanted) == wanted;
    return has_no_scopes || strcmp(without_keyword(name), wanted) == 0 ? type : NULL;
}

struct type *catalogue_aggregate(struct types *types, const char *name, bool is_exact, bool *is_ambiguous) {
    struct catalogue *catalogue = catalogue_of(types);
    if (!catalogue)
        return NULL;
    struct listing *listing = &catalogue->aggregates;
    struct walk walk = {.types = types,
                        .listing = listing,
                        .visit = visit_aggregate,
                        .enters_types = true,
                        .follows_imports = true};
    if (!list_all_units(walk))
        return NULL;
    const char *wanted = without_keyword(name);
    uint64_t key = hash_text(without_scopes(wanted));
    struct entry *entries = listing->entries.items;
    struct type *found = NULL;
    size_t index = PARTITION_POINT(i, 0, listing->entries.count, entries[i].key < key);
    for (; index < listing->entries.count && entries[index].key == key; index++) {
        struct type *type = aggregate_if_named(types, &entries[index].die, wanted, is_exact);
        *is_ambiguous |= type && found && !types_are_same(types, type, found);
        found = found ? found : type;
    }
    return *is_ambiguous ? NULL : found;
}
