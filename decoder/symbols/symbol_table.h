// A binary's symbols, and which of them owns an address.
#pragma once

#include "decoder/base/arena.h"
#include "decoder/base/intervals.h"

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
};

struct symbol {
    uint64_t address, size;
    uint64_t end; // of what it owns; a loader sets it to the furthest that a symbol without a size may reach
    const char *mangled_name;
    uint32_t order;
    uint8_t type, binding, origin;
    bool is_thumb, is_alias;
};

// On 32-bit Arm, where Thumb code starts and stops.
struct mode_change {
    uint64_t address;
    bool is_thumb;
};

struct symbol_table {
    VECTOR(struct symbol) symbols; // by address
    VECTOR(struct mode_change) modes;
    struct intervals owners;
    // One for each symbol, set by symbol_name. Apart from the symbols, so that many fit in the cache.
    _Atomic(const char *) *demangled;
    struct arena names;
};

// Copies the name, up to `name_limit` bytes.
bool symbol_table_add(struct symbol_table *table, struct symbol symbol, size_t name_limit);
bool symbol_table_finish(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);

static inline struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address) {
    uint32_t index = intervals_find(&table->owners, address);
    return index == NO_INTERVAL ? NULL : &table->symbols.items[index];
}

bool symbol_table_is_thumb(const struct symbol_table *table, uint64_t address);
// Works before symbol_table_finish too.
const struct symbol *symbol_table_named(const struct symbol_table *table, const char *mangled_name);
