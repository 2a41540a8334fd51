#include "decoder/symbols/symbol_table.h"

bool symbol_table_add(struct symbol_table *table, struct symbol symbol) {
    symbol.mangled_name = arena_text(&table->names, symbol.mangled_name, SIZE_MAX);
    return symbol.mangled_name && (!*symbol.mangled_name || symbol_table_add_kept(table, symbol));
}

static void drop_repeats(struct symbol_table *table) {
    size_t kept = 0;
    FOR_EACH (symbol, &table->symbols) {
        const struct symbol *before = kept ? &table->symbols.items[kept - 1] : NULL;
        bool same_place = before && before->address == symbol->address;
        if (same_place && strcmp(before->mangled_name, symbol->mangled_name) == 0 &&
            (symbol->origin != ORIGIN_JIT_MAP || symbol->size == before->size))
            continue;
        symbol->is_alias =
            same_place && symbol->origin != ORIGIN_JIT_MAP && (before->size == symbol->size || !symbol->size);
        table->symbols.items[kept++] = *symbol;
    }
    table->symbols.count = kept;
}

// A symbol without a size reaches to the next one, but never takes addresses from one that has a size.
static void set_ends(struct symbol_table *table) {
    uint64_t next_start = UINT64_MAX, covered = 0;
    for (size_t i = table->symbols.count; i-- > 0;) {
        struct symbol *symbol = &table->symbols.items[i];
        symbol->end = symbol->size ? symbol->address + MIN(symbol->size, UINT64_MAX - symbol->address)
                                   : MIN(symbol->end, next_start);
        if (i == 0 || symbol[-1].address != symbol->address)
            next_start = symbol->address;
    }
    FOR_EACH (symbol, &table->symbols) {
        if (symbol->size)
            covered = MAX(covered, symbol->end);
        else if (symbol->address < covered || symbol->end < symbol->address)
            symbol->end = symbol->address;
    }
}

// Of the JIT map entries so far, the one that reaches furthest, and how far those of other names do.
struct jit_reach {
    const struct symbol *furthest;
    uint64_t of_other_names;
};

// Where the entries before `symbol` that have another name stop covering addresses.
static uint64_t meet_jit_entry(struct jit_reach *reach, const struct symbol *symbol) {
    bool is_rival = reach->furthest && strcmp(reach->furthest->mangled_name, symbol->mangled_name) != 0;
    uint64_t rivals_end = is_rival ? reach->furthest->end : reach->of_other_names;
    if (is_rival)
        reach->of_other_names = MAX(reach->of_other_names, MIN(reach->furthest->end, symbol->end));
    if (!reach->furthest || symbol->end > reach->furthest->end)
        reach->furthest = symbol;
    return rivals_end;
}

// A JIT map has no times, so an address that it gives to different functions belongs to none.
static bool list_ranges(const struct symbol_table *table, interval_vector *ranges) {
    struct jit_reach reach = {0};
    if (!vector_reserve(ranges, table->symbols.count))
        return false;
    FOR_EACH (symbol, &table->symbols) {
        struct interval range = {
            .start = symbol->address, .end = symbol->end, .value = (uint32_t)(symbol - table->symbols.items)};
        if (!symbol->is_alias && !vector_push(ranges, range))
            return false;
        uint64_t rivals_end = symbol->origin == ORIGIN_JIT_MAP ? meet_jit_entry(&reach, symbol) : 0;
        struct interval disputed = {
            .start = range.start, .end = MIN(range.end, rivals_end), .value = NO_INTERVAL};
        if (disputed.end > disputed.start && !vector_push(ranges, disputed))
            return false;
    }
    return true;
}

static int compare_modes(const void *left, const void *right) {
    const struct mode_change *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    return a->is_data != b->is_data ? b->is_data - a->is_data : a->is_thumb - b->is_thumb;
}

bool symbol_table_finish(struct symbol_table *table) {
    if (!symbol_table_sort(table))
        return false;
    vector_sort(&table->modes, compare_modes);
    drop_repeats(table);
    set_ends(table);
    table->shown_names = allocate(table->symbols.count, sizeof *table->shown_names);
    if (!table->shown_names || !symbol_table_tag_namesakes(table))
        return false;
    interval_vector ranges = {0};
    bool ok = list_ranges(table, &ranges) && intervals_build(&table->owners, &ranges);
    vector_free(&ranges);
    return ok;
}

void symbol_table_free(struct symbol_table *table) {
    vector_free(&table->symbols);
    vector_free(&table->modes);
    vector_free(&table->sources);
    intervals_free(&table->owners);
    free(table->shown_names);
    map_free(&table->tags);
    arena_free(&table->names);
    *table = (struct symbol_table){0};
}

uint64_t symbol_table_skip_data(const struct symbol_table *table, uint64_t address) {
    const struct mode_change *modes = table->modes.items;
    size_t next = PARTITION_POINT(i, 0, table->modes.count, modes[i].address <= address);
    if (!next || !modes[next - 1].is_data)
        return address;
    while (next < table->modes.count && modes[next].is_data)
        next++;
    return next < table->modes.count ? modes[next].address : UINT64_MAX;
}

bool symbol_table_is_thumb(const struct symbol_table *table, uint64_t address) {
    size_t after = PARTITION_POINT(i, 0, table->modes.count, table->modes.items[i].address <= address);
    const struct symbol *symbol = symbol_table_find(table, address);
    if (after && !table->modes.items[after - 1].is_data &&
        (!symbol || table->modes.items[after - 1].address >= symbol->address))
        return table->modes.items[after - 1].is_thumb;
    return symbol && symbol->is_thumb;
}

const struct symbol *symbol_table_named(const struct symbol_table *table, const char *mangled_name) {
    FOR_EACH (symbol, &table->symbols)
        if (strcmp(symbol->mangled_name, mangled_name) == 0)
            return symbol;
    return NULL;
}
