// How a table describes itself to the engine.
//
// A table lists its columns as X(name, TYPE, flags, value, "description"), where `value` is an expression of
// `batch` and of what the table's ROW macro declares. COLUMNS(DEFINE_READER) makes the accessors and
// COLUMNS(DESCRIBE_COLUMN) the descriptors, from which come the SQL schema and the documentation.
#pragma once

#include "decoder/base/cell.h"
#include "decoder/trace/trace.h"

// What a column's cells hold. TEXT is a pointer to a string that lives as long as the trace, BLOB the batch's
// scratch, and STACK a struct call_stack, which SQL sees as text.
enum column_type { COLUMN_INTEGER, COLUMN_TEXT, COLUMN_BLOB, COLUMN_STACK };

static inline const char *column_type_name(enum column_type type) {
    static const char *const names[] = {"INTEGER", "TEXT", "BLOB", "TEXT"};
    return names[type];
}

enum column_flag {
    PARAMETER = 1 << 0,
    TRANSIENT = 1 << 1,  // lasts only until the next read, so it is neither filtered nor grouped here
    FOLDABLE = 1 << 2,   // the same in all rows that the table's `fold` merges
    VARIED = 1 << 3,     // differs in nearly every row
    JOINED_ON = 1 << 4,  // users look rows up by it
    NEEDS_TIME = 1 << 5, // reading it takes WANT_TIME
    // Roles, by which whole streams and pieces are skipped.
    IS_ID = 1 << 6, // starts with the piece's slot, and never falls within it
    IS_TIME = 1 << 7,
    IS_STREAM = 1 << 8,
    IS_CPU = 1 << 9,
    IS_TID = 1 << 10,
    IS_FILE = 1 << 11,
    IS_BUFFER = 1 << 12,
    IS_TRACE = 1 << 13,
    NEEDS_STACKS = 1 << 14, // reading it takes WANT_STACKS
};

struct column {
    const char *name, *description;
    enum column_type type;
    unsigned flags;
    struct cell (*read)(struct batch *batch, size_t index);
    void (*read_many)(struct batch *batch, const uint32_t *rows, size_t count, struct cell *cells);
    // SQLite does not say which columns from the 64th on a query uses, so those must derive from one carrier.
    struct cell (*derive)(struct cell carrier);
};

enum { MAX_COLUMNS = 120, MAX_PARAMETERS = 4, LAST_USED_BIT = 63 };

enum table_size { TABLE_SMALL, TABLE_LARGE, TABLE_FUNCTION };

struct request;

// Rows come either from the pieces of a `source` or, when it is set, from `open`.
struct table {
    const char *name, *description;
    const struct column *columns; // the parameters first
    size_t column_count;
    const struct column *carrier;
    const struct source *source; // must be in the trace
    enum wants rows;
    enum table_size size;
    bool id_repeats, needs_no_trace;
    unsigned required_parameters; // a bit each
    size_t (*fold)(struct batch *batch, size_t first, size_t end, uint32_t *rows, uint32_t *weights);
    // Runs on the query's own thread before any piece is chosen. Optional.
    bool (*prepare)(const struct request *request);
    struct row_source *(*open)(const struct request *request);
};

// -1 when no column has the role.
int table_column_with(const struct table *table, unsigned flag);

#define NO_VALUE ((struct cell){0, false})

static inline struct cell integer_if(bool present, int64_t value) {
    return (struct cell){present ? value : 0, present};
}

static inline struct cell integer(int64_t value) {
    return (struct cell){value, true};
}

// Keeps the bit pattern.
static inline struct cell word(uint64_t value) {
    return (struct cell){(int64_t)value, true};
}

// Negative stands for not known.
static inline struct cell known(int64_t value) {
    return integer_if(value >= 0, value);
}

static inline struct cell text(const char *value) {
    return (struct cell){(intptr_t)value, value != NULL};
}

static inline struct cell stack_cell(const struct call_stack *stack) {
    return (struct cell){(intptr_t)stack, stack != NULL};
}

static inline const char *cell_text(struct cell cell) {
    return (const char *)cell.value;
}

// Evaluates `value` only if `condition` holds.
#define WHEN(condition, value) ((condition) ? (value) : NO_VALUE)

// For TRANSIENT values: `written` fills the batch's scratch, and is false for NULL.
#define SCRATCH_TEXT(batch, written)                                                                         \
    ((batch)->scratch.count = 0,                                                                             \
     WHEN((written) && bytes_append(&(batch)->scratch, "", 1), text((char *)(batch)->scratch.items)))
#define SCRATCH_BLOB(batch, bytes, size)                                                                     \
    ((batch)->scratch.count = 0,                                                                             \
     WHEN(bytes_append(&(batch)->scratch, bytes, size), integer((intptr_t) & (batch)->scratch)))

#define DEFINE_READER(name, type, flags, value, description)                                                 \
    static inline struct cell read_column_##name(struct batch *batch, size_t index) {                        \
        ROW;                                                                                                 \
        (void)row;                                                                                           \
        return value;                                                                                        \
    }                                                                                                        \
    static void read_many_##name(struct batch *batch, const uint32_t *rows, size_t count,                    \
                                 struct cell *cells) {                                                       \
        for (size_t i = 0; i < count; i++)                                                                   \
            cells[i] = read_column_##name(batch, rows[i]);                                                   \
    }

#define DESCRIBE_COLUMN(name, type, flags, value, description)                                               \
    {#name, description, COLUMN_##type, flags, read_column_##name, read_many_##name, NULL},

#define PARAMETER_COLUMN(name, type, description)                                                            \
    { #name, description, COLUMN_##type, PARAMETER, NULL, NULL, NULL }
#define TRACE_PARAMETER                                                                                      \
    {                                                                                                        \
        "trace", "a path, or the name of an opened trace; the current trace if left out", COLUMN_TEXT,       \
            PARAMETER | IS_TRACE, NULL, NULL, NULL                                                           \
    }
// For a table whose rows have times.
#define TIMED_PARAMETERS TRACE_PARAMETER
#define TABLE_COLUMNS(array) .columns = (array), .column_count = COUNT_OF(array)
