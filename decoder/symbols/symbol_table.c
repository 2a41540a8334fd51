#include "decoder/symbols/symbol_table.h"

bool symbol_table_add(struct symbol_table *table, struct symbol symbol, size_t name_limit) {
    symbol.order = (uint32_t)table->symbols.count;
    symbol.mangled_name = arena_text(&table->names, symbol.mangled_name, name_limit);
    return symbol.mangled_name && (!*symbol.mangled_name || vector_push(&table->symbols, symbol));
}

// Among aliases the first in this order names the address. It is perf's order, made total.
static int compare_symbols(const void *left, const void *right) {
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    if (a->origin == ORIGIN_JIT_MAP && b->origin == ORIGIN_JIT_MAP) // later code replaces earlier
        return COMPARE(b->order, a->order);
    if (!a->size != !b->size)
        return a->size ? -1 : 1;
    if ((a->type == SYMBOL_LABEL) != (b->type == SYMBOL_LABEL))
        return a->type == SYMBOL_LABEL ? 1 : -1;
    if (a->binding != b->binding)
        return COMPARE(a->binding, b->binding);
    size_t a_underscores = strspn(a->mangled_name, "_"), b_underscores = strspn(b->mangled_name, "_");
    if (a_underscores != b_underscores)
        return COMPARE(a_underscores, b_underscores);
    if (strlen(a->mangled_name) != strlen(b->mangled_name))
        return COMPARE(strlen(b->mangled_name), strlen(a->mangled_name));
    int by_name = strcmp(a->mangled_name, b->mangled_name);
    return by_name ? by_name : COMPARE(a->order, b->order);
}

static void drop_repeats(struct symbol_table *table) {
    size_t kept = 0;
    FOR_EACH (symbol, &table->symbols) {
        const struct symbol *before = kept ? &table->symbols.items[kept - 1] : NULL;
        bool same_place = before && before->address == symbol->address;
        if (same_place && strcmp(before->mangled_name, symbol->mangled_name) == 0)
            continue;
        symbol->is_alias = same_place && (before->size == symbol->size || !symbol->size);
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

// JIT code never nests: of two entries that overlap, the later has overwritten the earlier.
static void retire_overwritten(struct symbol_table *table) {
    struct symbol *live = NULL;
    FOR_EACH (symbol, &table->symbols) {
        if (symbol->origin != ORIGIN_JIT_MAP || symbol->is_alias)
            continue;
        if (live && symbol->address < live->end)
            (symbol->order < live->order ? symbol : live)->is_alias = true;
        live = symbol->is_alias ? live : symbol;
    }
}

static int compare_modes(const void *left, const void *right) {
    const struct mode_change *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : a->is_thumb - b->is_thumb;
}

bool symbol_table_finish(struct symbol_table *table) {
    vector_sort(&table->symbols, compare_symbols);
    vector_sort(&table->modes, compare_modes);
    drop_repeats(table);
    set_ends(table);
    retire_overwritten(table);
    interval_vector ranges = {0};
    free(table->demangled);
    table->demangled = allocate(table->symbols.count, sizeof *table->demangled);
    bool ok = table->demangled && vector_reserve(&ranges, table->symbols.count);
    FOR_EACH (symbol, &table->symbols)
        if (ok && !symbol->is_alias)
            ok = vector_push(&ranges, (struct interval){symbol->address, symbol->end,
                                                        (uint32_t)(symbol - table->symbols.items)});
    ok = ok && intervals_build(&table->owners, &ranges);
    vector_free(&ranges);
    return ok;
}

void symbol_table_free(struct symbol_table *table) {
    vector_free(&table->symbols);
    vector_free(&table->modes);
    intervals_free(&table->owners);
    free(table->demangled);
    table->demangled = NULL;
    arena_free(&table->names);
}

bool symbol_table_is_thumb(const struct symbol_table *table, uint64_t address) {
    size_t after = PARTITION_POINT(i, 0, table->modes.count, table->modes.items[i].address <= address);
    const struct symbol *symbol = symbol_table_find(table, address);
    if (after && (!symbol || table->modes.items[after - 1].address >= symbol->address))
        return table->modes.items[after - 1].is_thumb;
    return symbol && symbol->is_thumb;
}

const struct symbol *symbol_table_named(const struct symbol_table *table, const char *mangled_name) {
    FOR_EACH (symbol, &table->symbols)
        if (strcmp(symbol->mangled_name, mangled_name) == 0)
            return symbol;
    return NULL;
}
