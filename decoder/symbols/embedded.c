#include "decoder/symbols/embedded.h"

#include "decoder/base/reader.h"
#include "simpleperf.pb-c.h"

#include <errno.h>

enum { TYPE_MODULE = 1, TYPE_ELF = 2, TYPE_DEX = 3 };
#define NOT_PLACED UINT64_MAX
#define MAX_EMBEDDED_SIZE (256 * MIB)

// A file's entry, apart from its symbols.
struct entry {
    bool is_present;
    uint32_t type;
    uint64_t lowest_address; // of its code
    uint64_t place;          // where that lies: in the file or, for a module, in memory
};

static bool add_symbol(struct symbol_table *table, uint64_t address, uint64_t size, const char *name) {
    struct symbol symbol = {
        .address = address, .size = size, .mangled_name = name, .origin = ORIGIN_RECORDING};
    return !table || symbol_table_add(table, symbol);
}

static bool read_first_format(struct reader reader, struct entry *entry, struct symbol_table *table) {
    read_c_string(&reader);
    entry->type = read_u32(&reader);
    entry->lowest_address = read_u64(&reader);
    for (uint32_t count = read_u32(&reader); count > 0 && !reader.overrun; count--) {
        uint64_t address = read_u64(&reader), size = read_u32(&reader);
        if (!add_symbol(table, address, size, read_c_string(&reader)))
            return false;
    }
    entry->is_present = !reader.overrun;
    entry->place = reader.left >= 8 ? read_u64(&reader) : NOT_PLACED;
    return true;
}

static bool read_protobuf(struct reader reader, struct entry *entry, struct symbol_table *table) {
    errno = 0;
    EmbeddedFile *file = embedded_file__unpack(NULL, reader.left, reader.at);
    if (!file)
        return errno != ENOMEM || fail_memory();
    const EmbeddedFile__Placement *placement = file->in_file ? file->in_file : file->in_memory;
    *entry = (struct entry){.is_present = true,
                            .type = file->type,
                            .lowest_address = file->lowest_address,
                            .place = placement ? placement->offset : NOT_PLACED};
    bool ok = true;
    for (size_t i = 0; ok && i < file->n_symbols; i++)
        ok = add_symbol(table, file->symbols[i]->address, file->symbols[i]->size, file->symbols[i]->name);
    embedded_file__free_unpacked(file, NULL);
    return ok;
}

// `table` may be NULL.
static bool read_entry(const struct mapped_file *file, struct entry *entry, struct symbol_table *table) {
    if (!file->embedded.size || file->embedded.size > MAX_EMBEDDED_SIZE)
        return true;
    byte_vector bytes = {0};
    if (file_read_onto(file->embedded.file, file->embedded.offset, file->embedded.size, &bytes)) {
        if (file->embedded_is_protobuf)
            read_protobuf(reader_of(bytes.items, bytes.count), entry, table);
        else
            read_first_format(reader_of(bytes.items, bytes.count), entry, table);
    }
    vector_free(&bytes);
    return !failed();
}

static struct placement placement_of(struct entry entry) {
    bool is_placed = entry.place != NOT_PLACED;
    if (entry.type != TYPE_MODULE && entry.type != TYPE_ELF)
        return (struct placement){.is_known = entry.type == TYPE_DEX};
    return (struct placement){.is_known = true,
                              .counts_from_mapping = !is_placed,
                              .shift = entry.lowest_address - (is_placed ? entry.place : 0)};
}

bool embedded_load_placement(struct binary *binary) {
    struct entry entry = {0};
    if (!read_entry(binary->file, &entry, NULL))
        return false;
    if (entry.is_present) {
        binary->placement = placement_of(entry);
        binary->is_bytecode = entry.type == TYPE_DEX;
    }
    return true;
}

bool embedded_load_symbols(const struct mapped_file *file, struct symbol_table *table) {
    struct entry entry = {0};
    return read_entry(file, &entry, table);
}

// The files lie one after the other, in the order of their list.
static struct extent find_in_list(const EmbeddedCopies *list, struct extent rest, const char *path,
                                  size_t length) {
    for (size_t i = 0; i < list->n_files && list->files[i]->size <= rest.size; i++) {
        const EmbeddedCopies__File *file = list->files[i];
        if (strlen(file->path) == length && memcmp(file->path, path, length) == 0)
            return (struct extent){.file = rest.file, .offset = rest.offset, .size = file->size};
        rest.offset += file->size;
        rest.size -= file->size;
    }
    return (struct extent){0};
}

static struct extent find_copy(const struct recording *recording, const char *path, size_t length) {
    struct extent listed = recording->unwind_file_list, found = {0};
    if (!listed.file || !recording->unwind_files.file || listed.size > MIB)
        return found;
    byte_vector bytes = {0};
    if (file_read_onto(listed.file, listed.offset, listed.size, &bytes)) {
        errno = 0;
        EmbeddedCopies *list = embedded_copies__unpack(NULL, bytes.count, bytes.items);
        if (list)
            found = find_in_list(list, recording->unwind_files, path, length);
        else if (errno == ENOMEM)
            fail_memory();
        embedded_copies__free_unpacked(list, NULL);
    }
    vector_free(&bytes);
    return found;
}

// The path is "FILE:START-END". The recording may keep that part under the whole path, or all of the file.
struct extent embedded_jit_file(const struct mapped_file *file) {
    const char *colon = strrchr(file->exact_path, ':');
    struct extent part = find_copy(file->recording, file->exact_path, strlen(file->exact_path));
    if (part.file || !colon)
        return part;
    char *dash;
    uint64_t start = strtoull(colon + 1, &dash, 10);
    uint64_t end = *dash == '-' ? strtoull(dash + 1, NULL, 10) : 0;
    struct extent copy = find_copy(file->recording, file->exact_path, (size_t)(colon - file->exact_path));
    if (start >= end || end > copy.size)
        return (struct extent){0};
    return (struct extent){.file = copy.file, .offset = copy.offset + start, .size = end - start};
}
