// The names that users see: demangled, restored from obfuscation, told apart, and printable.
#pragma once

#include "decoder/symbols/binary.h"

// Works the name out and stores it in `cache`. `tag` may be NULL. NULL on failure.
const char *show_name(struct binary *binary, const char *mangled, const char *tag,
                      _Atomic(const char *) *cache);

static inline const char *cached_name(struct binary *binary, const char *mangled,
                                      _Atomic(const char *) *cache) {
    const char *name = atomic_load_explicit(cache, memory_order_acquire);
    return name || !mangled ? name : show_name(binary, mangled, NULL, cache);
}

static inline const char *symbol_name(struct binary *binary, const struct symbol *symbol) {
    struct symbol_table *table = &binary->symbols;
    _Atomic(const char *) *cache = &table->shown_names[symbol - table->symbols.items];
    const char *name = atomic_load_explicit(cache, memory_order_acquire);
    return name ? name : show_name(binary, symbol->mangled_name, map_get(&table->tags, symbol->order), cache);
}
