#include "decoder/symbols/embedded.h"

#include "decoder/base/reader.h"
#include "simpleperf.pb-c.h"

#include <errno.h>

enum { TYPE_MODULE = 1, TYPE_ELF = 2, TYPE_DEX = 3 };
#define NOT_PLACED UINT64_MAX
#define MAX_EMBEDDED_SIZE (256 * MIB)

// `placement` is where the lowest executable address lies: in the file or, for a module, in memory.
static void set_shift(struct binary *binary, uint32_t type, uint64_t lowest_address, uint64_t placement) {
    if (type == TYPE_MODULE && placement == NOT_PLACED)
        placement = 0;
    binary->has_shift = type == TYPE_MODULE || type == TYPE_ELF || type == TYPE_DEX;
    binary->is_bytecode = type == TYPE_DEX;
    binary->shift_from_start = type == TYPE_ELF && placement == NOT_PLACED;
    if (type == TYPE_MODULE || type == TYPE_ELF)
        binary->shift = lowest_address - (binary->shift_from_start ? 0 : placement);
}

static bool add_symbol(struct symbol_table *table, uint64_t address, uint64_t size, const char *name) {
    struct symbol symbol = {
        .address = address, .size = size, .mangled_name = name, .origin = ORIGIN_RECORDING};
    return !table || symbol_table_add(table, symbol, SIZE_MAX);
}

static bool read_first_format(struct binary *binary, struct reader reader, struct symbol_table *table) {
    read_c_string(&reader);
    uint32_t type = read_u32(&reader);
    uint64_t lowest_address = read_u64(&reader);
    for (uint32_t count = read_u32(&reader); count > 0 && !reader.overrun; count--) {
        uint64_t address = read_u64(&reader), size = read_u32(&reader);
        if (!add_symbol(table, address, size, read_c_string(&reader)))
            return false;
    }
    if (!table && !reader.overrun)
        set_shift(binary, type, lowest_address, reader.left >= 8 ? read_u64(&reader) : NOT_PLACED);
    return true;
}

static bool read_protobuf(struct binary *binary, struct reader reader, struct symbol_table *table) {
    errno = 0;
    EmbeddedFile *file = embedded_file__unpack(NULL, reader.left, reader.at);
    if (!file)
        return errno != ENOMEM || fail_memory();
    const EmbeddedFile__Placement *placement = file->in_file ? file->in_file : file->in_memory;
    if (!table)
        set_shift(binary, file->type, file->lowest_address, placement ? placement->offset : NOT_PLACED);
    bool ok = true;
    for (size_t i = 0; ok && i < file->n_symbols; i++)
        ok = add_symbol(table, file->symbols[i]->address, file->symbols[i]->size, file->symbols[i]->name);
    embedded_file__free_unpacked(file, NULL);
    return ok;
}

bool embedded_read(struct binary *binary, struct symbol_table *table) {
    const struct mapped_file *file = binary->file;
    // perf maps a module from its .text; simpleperf from wherever its memory starts.
    if (!table && file->kind == FILE_MODULE)
        binary->has_shift = file->recording->container == CONTAINER_PERF;
    if (!file->embedded.size || file->embedded.size > MAX_EMBEDDED_SIZE)
        return true;
    byte_vector bytes = {0};
    bool ok = file_read_onto(file->embedded.file, file->embedded.offset, file->embedded.size, &bytes) &&
              (file->embedded_is_protobuf ? read_protobuf : read_first_format)(
                  binary, reader_of(bytes.items, bytes.count), table);
    vector_free(&bytes);
    if (table && table->symbols.count && !binary->image.file)
        binary->symbols_found_at = file->recording->path;
    return ok;
}
