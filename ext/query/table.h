// How a table describes itself to the engine.
//
// A table lists its columns as X(name, TYPE, flags, value, "description"), where `value` is an expression of
// `batch` and of what the table's ROW macro declares. COLUMNS(DEFINE_READER) makes the accessors and
// COLUMNS(DESCRIBE_COLUMN) the descriptors, from which come the SQL schema and the documentation.
#pragma once

#include "decoder/trace/trace.h"
#include "ext/query/cells.h"

// What a column's cells hold. TEXT is a pointer to a string that lives as long as the trace, BLOB the batch's
// scratch, and STACK a struct call_stack, which SQL sees as text. ANY is TRANSIENT: text if reading it left
// any in the scratch, and else an integer.
enum column_type { COLUMN_INTEGER, COLUMN_TEXT, COLUMN_BLOB, COLUMN_STACK, COLUMN_ANY };

enum column_flag {
    PARAMETER = 1 << 0,
    TRANSIENT = 1 << 1,    // lasts only until the next read, so it is neither filtered nor grouped here
    FOLDABLE = 1 << 2,     // the same in all rows that the table's `fold` merges
    VARIED = 1 << 3,       // differs in nearly every row
    JOINED_ON = 1 << 4,    // users look rows up by it
    NEEDS_TIME = 1 << 5,   // reading it takes WANT_TIME
    NEEDS_STACKS = 1 << 6, // reading it takes WANT_STACKS
    HIDDEN = 1 << 7,       // left out of SELECT *, as parameters are
    MEASURE = 1 << 8,      // in a summary: added up, where other columns tell rows apart
    FILTER_ONLY = 1 << 9,  // in a summary: can be compared, but has no one value to read
    SCALED = 1 << 10,      // a derived measure that counts the table's `scale`, not rows
    MOMENT = 1 << 11,      // one end of a lifetime
    // Roles, each of which at most one column has.
    IS_ID = 1 << 12, // starts with the piece's slot, and never falls within it
    IS_TIME = 1 << 13,
    IS_STREAM = 1 << 14,
    IS_CPU = 1 << 15,
    IS_TID = 1 << 16,
    IS_FILE = 1 << 17,
    IS_BUFFER = 1 << 18,
    IS_TRACE = 1 << 19,
    IS_BUCKET_WIDTH = 1 << 20,
    IS_BUCKET = 1 << 21, // the engine works it out from the time and the width
    IS_ROW_COUNT = 1 << 22,
    FIRST_ROLE = IS_ID,
    LAST_ROLE = IS_ROW_COUNT,
};

// A column, or anything else that can be read from a row.
struct column {
    const char *name, *description;
    enum column_type type;
    unsigned flags;
    struct cell (*read)(struct batch *batch, size_t index);
    void (*read_many)(struct batch *batch, const uint32_t *rows, size_t count, struct cell *cells);
    // SQLite does not say which columns from the 64th on a query uses, so those derive from one carrier.
    struct cell (*derive)(struct cell carrier);
};

enum { MAX_COLUMNS = 160, MAX_PARAMETERS = 12, LAST_USED_BIT = 63 };

enum table_size { TABLE_SMALL, TABLE_LARGE, TABLE_FUNCTION };

struct request;

// Rows come either from the pieces of a `source` or, when it is set, from `open`.
struct table {
    const char *name, *description;
    const struct column *columns; // the parameters first
    size_t column_count;
    const struct column *carrier;
    const struct column *scale;  // what SCALED measures count
    const struct source *source; // must be in the trace
    enum wants rows;
    enum table_size size;
    bool id_repeats, needs_no_trace;
    bool is_summary;              // has a row for each distinct combination of the dimensions in use
    unsigned required_parameters; // a bit each
    // Picks one of each set of rows that agree on the FOLDABLE columns, with the set's size. Returns how
    // many.
    size_t (*fold)(struct batch *batch, size_t first, size_t end, uint32_t *rows, uint32_t *weights);
    // Runs on the query's own thread before any piece is chosen. Optional.
    bool (*prepare)(const struct request *request);
    struct row_source *(*open)(const struct request *request);
    // Fills in a description that borrows from another table's. Runs once, before any query. Optional.
    bool (*complete)(void);
};

const char *column_type_name(enum column_type type);

// These give -1 when there is no such column.
int table_column_with(const struct table *table, unsigned role);
int table_column_named(const struct table *table, const char *name);

size_t table_parameter_count(const struct table *table);

// Fails if the description breaks a rule that the engine relies on.
bool table_check(const struct table *table);

// Where a row is: its piece's slot and its index there, or its number among rows that have no pieces.
extern const struct column position_column;
// What tells the table's rows apart: its id if that is unique, else `position_column`.
const struct column *table_row_key(const struct table *table);

static inline bool column_is_hidden(const struct column *column) {
    return column->flags & (PARAMETER | HIDDEN);
}

// Whether the engine can filter and sort by it as SQL would.
static inline bool column_is_comparable(const struct column *column) {
    return !(column->flags & (PARAMETER | TRANSIENT | MEASURE)) && column->type != COLUMN_STACK;
}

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

// clang-format off
#define DESCRIBE_COLUMN(column, TYPE, column_flags, value, text) \
    {.name = #column, .description = text, .type = COLUMN_##TYPE, .flags = column_flags, \
     .read = read_column_##column, .read_many = read_many_##column},

#define PARAMETER_COLUMN(column, TYPE, text) \
    {.name = #column, .description = text, .type = COLUMN_##TYPE, .flags = PARAMETER}

#define TRACE_PARAMETER \
    {.name = "trace", .type = COLUMN_TEXT, .flags = PARAMETER | IS_TRACE, \
     .description = "a path, or the name of an opened trace; the current trace if left out"}

// For a table whose rows have times.
#define TIMED_PARAMETERS \
    TRACE_PARAMETER, \
    {.name = "bucket_ns", .type = COLUMN_INTEGER, .flags = PARAMETER | IS_BUCKET_WIDTH, \
     .description = "the width of a bucket"}, \
    {.name = "bucket", .type = COLUMN_INTEGER, .flags = HIDDEN | FOLDABLE | NEEDS_TIME | IS_BUCKET, \
     .description = "time_ns, rounded down to a multiple of bucket_ns"}
// clang-format on

#define TABLE_COLUMNS(array) .columns = (array), .column_count = COUNT_OF(array)
