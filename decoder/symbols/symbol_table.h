// A binary's symbols, and which of them owns an address.
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/intervals.h"
#include "decoder/base/map.h"

#include <stdatomic.h>

enum symbol_type { SYMBOL_FUNCTION, SYMBOL_OBJECT, SYMBOL_LABEL, SYMBOL_PLT };
enum symbol_binding { BINDING_GLOBAL, BINDING_LOCAL, BINDING_WEAK };
enum symbol_origin {
    ORIGIN_SYMTAB,
    ORIGIN_DEBUG_FILE,
    ORIGIN_DYNSYM,
    ORIGIN_MINI_DEBUG_INFO,
    ORIGIN_PLT,
    ORIGIN_KALLSYMS,
    ORIGIN_JIT_MAP,
    ORIGIN_RECORDING,
    ORIGIN_GO_TABLE,
};

// A name for some addresses.
struct symbol {
    uint64_t address, size;
    uint64_t end; // of what it owns; a loader sets it to the furthest that a symbol without a size may reach
    const char *mangled_name;
    uint32_t order; // in which it was added
    uint8_t type, binding, origin;
    bool is_thumb : 1, is_alias : 1;
};

// On 32-bit Arm, where Arm code, Thumb code or data starts.
struct mode_change {
    uint64_t address;
    bool is_thumb, is_data;
};

// The local symbols from `first_order` on were compiled from this file.
struct symbol_source {
    uint32_t first_order;
    const char *name;
};

// Filled by loaders, then finished, and from then on only read. A zeroed table is empty.
struct symbol_table {
    VECTOR(struct symbol) symbols; // by address
    VECTOR(struct mode_change) modes;
    VECTOR(struct symbol_source) sources;
    struct intervals owners;
    // One for each symbol, set by symbol_name. Apart from the symbols, so that many fit in the cache.
    _Atomic(const char *) *shown_names;
    struct map tags; // by a symbol's order: what tells a static function from others of its name
    struct arena names;
};

// Copies the name.
bool symbol_table_add(struct symbol_table *table, struct symbol symbol);
// For a name that is in the table's arena already.
static inline bool symbol_table_add_kept(struct symbol_table *table, struct symbol symbol) {
    symbol.order = (uint32_t)table->symbols.count;
    return vector_push(&table->symbols, symbol);
}
bool symbol_table_finish(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);

static inline struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address) {
    uint32_t index = intervals_find(&table->owners, address);
    return index == NO_INTERVAL ? NULL : &table->symbols.items[index];
}

// For an address among the constants that 32-bit Arm code holds, where code starts again; else the address.
uint64_t symbol_table_skip_data(const struct symbol_table *table, uint64_t address);
bool symbol_table_is_thumb(const struct symbol_table *table, uint64_t address);
// Works before symbol_table_finish too.
const struct symbol *symbol_table_named(const struct symbol_table *table, const char *mangled_name);

// Steps of symbol_table_finish, in files of their own.
bool symbol_table_sort(struct symbol_table *table);
bool symbol_table_tag_namesakes(struct symbol_table *table);
