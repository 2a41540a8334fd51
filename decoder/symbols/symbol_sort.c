// Sorts symbols by address. Every query that names a function waits for this, so it is a radix sort.
#include "decoder/symbols/symbol_table.h"

enum { DIGIT_BITS = 11, DIGIT_VALUES = 1 << DIGIT_BITS };

// Stands for a symbol while sorting, being smaller.
struct sort_key {
    uint64_t address;
    size_t index;
};

// Among aliases the first in this order names the address. It is perf's order, made total.
static int compare_aliases(const void *left, const void *right) {
    const struct symbol *a = left, *b = right;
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

static void sort_by_digit(const struct sort_key *from, struct sort_key *to, size_t count, unsigned shift) {
    uint32_t starts[DIGIT_VALUES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].address >> shift) % DIGIT_VALUES + 1]++;
    for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].address >> shift) % DIGIT_VALUES]++] = from[i];
}

// `keys` has room for twice as many. Returns the half that ends up sorted.
static struct sort_key *sort_keys(const struct symbol *symbols, size_t count, struct sort_key *keys) {
    uint64_t varying_bits = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = (struct sort_key){.address = symbols[i].address, .index = i};
        varying_bits |= symbols[i].address ^ symbols[0].address;
    }
    struct sort_key *spare = keys + count;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying_bits >> shift) % DIGIT_VALUES == 0)
            continue;
        sort_by_digit(keys, spare, count, shift);
        struct sort_key *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

// Moves each symbol to its key's position, one cycle of the permutation at a time.
static void permute(struct symbol *symbols, size_t count, struct sort_key *keys) {
    for (size_t start = 0; start < count; start++) {
        struct symbol displaced = symbols[start];
        size_t at = start;
        while (keys[at].index != start) {
            size_t from = keys[at].index;
            symbols[at] = symbols[from];
            keys[at].index = at;
            at = from;
        }
        symbols[at] = displaced;
        keys[at].index = at;
    }
}

static bool is_sorted(const struct symbol *symbols, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (symbols[i].address < symbols[i - 1].address)
            return false;
    return true;
}

bool symbol_table_sort(struct symbol_table *table) {
    struct symbol *symbols = table->symbols.items;
    size_t count = table->symbols.count;
    if (!is_sorted(symbols, count)) {
        struct sort_key *keys = allocate_uninitialised(2 * count * sizeof *keys);
        if (!keys)
            return false;
        permute(symbols, count, sort_keys(symbols, count, keys));
        free(keys);
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && symbols[end].address == symbols[first].address)
            end++;
        if (end - first > 1)
            qsort(symbols + first, end - first, sizeof *symbols, compare_aliases);
    }
    return true;
}
