// The bytes of the code that ran, read in pages as they are needed.
#pragma once

#include "decoder/symbols/place.h"

// The file that a binary's code is read from.
struct code {
    struct binary *binary;
    const struct file *file;
    struct elf_source core; // when the bytes come from kcore
    bool unrelocated;       // a module's file, where calls to other code still point at themselves
    _Atomic(uint8_t *) *pages;
    pthread_mutex_t lock;
    // What a decoder has worked out about this code, guarded by `lock`.
    void *caches;
    void (*free_caches)(void *caches);
};

// Run-time addresses whose bytes are consecutive in one file.
struct code_span {
    struct code *code; // NULL when the code is not available
    uint64_t start, end;
    uint64_t bias; // address minus file offset
    // The kernel's patches to itself, of which the first `applied_pokes` had happened.
    const struct text_poke *pokes;
    size_t poke_count, applied_pokes;
};

struct code_span code_span_at(struct place place, int64_t moment);
struct code_span code_span_of(struct location location);
// Copies up to `size` bytes, as far as the span reaches, and returns how many.
size_t code_span_read(const struct code_span *span, uint64_t address, void *buffer, size_t size);
void code_free(struct code *code);
