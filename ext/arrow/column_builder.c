#include "ext/arrow/column_builder.h"

#include "decoder/base/printable.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistr.h>

enum { WORD_BITS = 64, LONGEST_INTEGER = 24 };

static size_t value_size(const struct column *column) {
    if (column->type == COLUMN_INTEGER)
        return sizeof(int64_t);
    return column_has_dictionary(column) ? sizeof(int32_t) : 0;
}

static bool outlives_next_read(const struct column *column) {
    return !(column->flags & TRANSIENT) && column->type != COLUMN_BLOB && column->type != COLUMN_ANY;
}

// Every buffer gets some memory, since not all consumers accept NULL for an empty one.
bool column_builder_start(struct column_builder *builder, const struct column *column, size_t expected_rows) {
    *builder = (struct column_builder){.column = column};
    if (!vector_reserve(&builder->values, expected_rows * value_size(column) + 1))
        return false;
    if (column->type == COLUMN_INTEGER)
        return true;
    return vector_push(&builder->strings.offsets, 0) && vector_reserve(&builder->strings.bytes, 1);
}

void column_builder_free(struct column_builder *builder) {
    vector_free(&builder->validity);
    vector_free(&builder->values);
    vector_free(&builder->strings.offsets);
    vector_free(&builder->strings.bytes);
    map_free(&builder->by_address);
    map_free(&builder->by_content);
}

static bool add_string(struct byte_strings *strings, const void *bytes, size_t size) {
    if (size > INT32_MAX - strings->bytes.count)
        return fail("a batch of Arrow rows is past the limit of 2 GB of text");
    if (size && !bytes_append(&strings->bytes, bytes, size))
        return false;
    return vector_push(&strings->offsets, (int32_t)strings->bytes.count);
}

// A string that may be in a dictionary.
struct wanted_string {
    const struct byte_strings *dictionary;
    const char *text;
    size_t size;
};

static bool entry_matches(const void *entry, const void *argument) {
    const struct wanted_string *wanted = argument;
    const int32_t *bounds = &wanted->dictionary->offsets.items[(uintptr_t)entry - 1];
    if ((size_t)(bounds[1] - bounds[0]) != wanted->size)
        return false;
    return memcmp(wanted->dictionary->bytes.items + bounds[0], wanted->text, wanted->size) == 0;
}

// These give an index plus 1, or 0 on failure. Equal strings get one entry, as pandas demands.
static uintptr_t entry_of_utf8(struct column_builder *builder, const char *text) {
    struct wanted_string wanted = {.dictionary = &builder->strings, .text = text, .size = strlen(text)};
    uint64_t key = hash_bytes(0, text, wanted.size);
    uintptr_t entry = (uintptr_t)map_find(&builder->by_content, &key, entry_matches, &wanted);
    if (entry)
        return entry;
    entry = builder->strings.offsets.count;
    if (!add_string(&builder->strings, text, wanted.size) ||
        !map_put_number(&builder->by_content, key, entry))
        return 0;
    return entry;
}

// Consumers trust text to be UTF-8, which the path of a recording need not be.
static uintptr_t entry_of_text(struct column_builder *builder, const char *text) {
    if (!u8_check((const uint8_t *)text, strlen(text)))
        return entry_of_utf8(builder, text);
    struct arena arena = {0};
    const char *escaped = arena_printable(&arena, text, SIZE_MAX);
    uintptr_t entry = escaped ? entry_of_utf8(builder, escaped) : 0;
    arena_free(&arena);
    return entry;
}

static uintptr_t entry_of_stack(struct column_builder *builder, const struct call_stack *stack) {
    byte_vector text = {0};
    uintptr_t entry = call_stack_format(stack, &text) ? entry_of_text(builder, (const char *)text.items) : 0;
    vector_free(&text);
    return entry;
}

static uintptr_t entry_of_new_address(struct column_builder *builder, struct cell cell) {
    const struct column *column = builder->column;
    uintptr_t entry = column->type == COLUMN_STACK ? entry_of_stack(builder, cell_stack(cell))
                                                   : entry_of_text(builder, cell_text(cell));
    if (!entry || !outlives_next_read(column))
        return entry;
    return map_put_number(&builder->by_address, (uint64_t)cell.value, entry) ? entry : 0;
}

static bool add_indices(struct column_builder *builder, const struct cell *cells, size_t count) {
    int32_t *indices = (int32_t *)builder->values.items + builder->length;
    for (size_t i = 0; i < count; i++) {
        uintptr_t entry = cells[i].present ? map_number(&builder->by_address, (uint64_t)cells[i].value) : 1;
        if (!entry)
            entry = entry_of_new_address(builder, cells[i]);
        if (!entry)
            return false;
        indices[i] = (int32_t)(entry - 1);
    }
    return true;
}

static bool add_integers(struct column_builder *builder, const struct cell *cells, size_t count) {
    int64_t *values = (int64_t *)builder->values.items + builder->length;
    for (size_t i = 0; i < count; i++)
        values[i] = cells[i].value;
    return true;
}

static bool add_blobs(struct column_builder *builder, const struct cell *cells, size_t count) {
    static const byte_vector none = {0};
    for (size_t i = 0; i < count; i++) {
        const byte_vector *blob = cells[i].present ? (const byte_vector *)cells[i].value : &none;
        if (!add_string(&builder->strings, blob->items, blob->count))
            return false;
    }
    return true;
}

static bool add_values(struct column_builder *builder, const struct cell *cells, size_t count) {
    size_t size = count * value_size(builder->column);
    if (!vector_reserve(&builder->values, size))
        return false;
    builder->values.count += size;
    switch (builder->column->type) {
    case COLUMN_INTEGER: return add_integers(builder, cells, count);
    case COLUMN_BLOB: return add_blobs(builder, cells, count);
    default: return add_indices(builder, cells, count);
    }
}

// Arrow numbers bits from the lowest of the first byte, as a little-endian word does.
static bool add_validity(struct column_builder *builder, const struct cell *cells, size_t count) {
    for (size_t done = 0; done < count;) {
        size_t first_bit = (builder->length + done) % WORD_BITS;
        if (first_bit == 0 && !vector_push(&builder->validity, 0))
            return false;
        size_t bit_count = MIN(count - done, WORD_BITS - first_bit);
        uint64_t bits = 0;
        for (size_t i = 0; i < bit_count; i++)
            bits |= (uint64_t)cells[done + i].present << i;
        *vector_last(&builder->validity) |= bits << first_bit;
        builder->null_count += bit_count - (size_t)__builtin_popcountll(bits);
        done += bit_count;
    }
    return true;
}

bool column_builder_add(struct column_builder *builder, const struct column_reader *reader,
                        const struct part *part, const uint32_t *rows, size_t count) {
    size_t step = outlives_next_read(builder->column) ? count : 1;
    for (size_t done = 0; done < count; done += step) {
        struct cell cells[ROWS_AT_A_TIME];
        part_read(reader, part, builder->column, rows + done, step, cells);
        char digits[LONGEST_INTEGER];
        if (builder->column->type == COLUMN_ANY && cells->present && !part->batch->scratch.count) {
            snprintf(digits, sizeof digits, "%" PRId64, cells->value);
            *cells = text(digits);
        }
        if (failed() || !add_values(builder, cells, step) || !add_validity(builder, cells, step))
            return false;
        builder->length += step;
    }
    return true;
}
