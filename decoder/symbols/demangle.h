#pragma once

#include "decoder/symbols/binary.h"

// The C++ or Rust name, kept by the binary, or `name` itself if it is not mangled. NULL on failure.
const char *demangle(struct binary *binary, const char *name);

// Demangles on first use.
static inline const char *cached_name(struct binary *binary, const char *mangled,
                                      _Atomic(const char *) *cache) {
    const char *name = atomic_load_explicit(cache, memory_order_acquire);
    if (name || !mangled)
        return name;
    const char *fresh = demangle(binary, mangled);
    return atomic_compare_exchange_strong(cache, &name, fresh) ? fresh : name;
}

static inline const char *symbol_name(struct binary *binary, struct symbol *symbol) {
    _Atomic(const char *) *cache = &binary->symbols.demangled[symbol - binary->symbols.symbols.items];
    const char *name = atomic_load_explicit(cache, memory_order_acquire);
    return name ? name : cached_name(binary, symbol->mangled_name, cache);
}
