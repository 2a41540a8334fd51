// Collects one column's values in Arrow's layout. Integers are int64, text and stacks are indices into a
// dictionary of distinct strings, and blobs are binary. A column of either type is text.
#pragma once

#include "decoder/base/map.h"
#include "ext/query/part.h"

// Byte strings, end to end.
struct byte_strings {
    VECTOR(int32_t) offsets; // one more than there are strings
    byte_vector bytes;
};

// A column of one record batch.
struct column_builder {
    const struct column *column;
    size_t length, null_count;
    VECTOR(uint64_t) validity;         // a bit for each row
    byte_vector values;                // integers or indices
    struct byte_strings strings;       // the dictionary, or the blobs
    struct map by_address, by_content; // give an index in the dictionary, plus 1
};

// `expected_rows` only saves growing.
bool column_builder_start(struct column_builder *builder, const struct column *column, size_t expected_rows);
// At most ROWS_AT_A_TIME rows.
bool column_builder_add(struct column_builder *builder, const struct column_reader *reader,
                        const struct part *part, const uint32_t *rows, size_t count);
void column_builder_free(struct column_builder *builder);

static inline size_t column_builder_bytes(const struct column_builder *builder) {
    return builder->values.count + builder->strings.bytes.count +
           builder->strings.offsets.count * sizeof(int32_t);
}

static inline bool column_has_dictionary(const struct column *column) {
    return column->type != COLUMN_INTEGER && column->type != COLUMN_BLOB;
}
